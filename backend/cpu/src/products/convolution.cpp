// A transposed convolution is run as ordinary ones. Outputs whose indices are equal modulo the stride form a
// phase, and all outputs of a phase get their sums from one class of the filter's taps:
//
//   stride 2, taps a b c:   out[0] = x[0] a   out[2] = x[0] c + x[1] a   ...   the class (c, a)
//                           out[1] = x[0] b   out[3] = x[1] b            ...   the class (b)
//
// An ordinary convolution has one phase and one class.

#include <numeric>

#include "families.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/opr/conv_op.h"
#include "products/product_kernel.h"
#include "products/stencil.h"
#include "products/winograd.h"

namespace inlay::cpu {
namespace {

using opr::kLeadingAxes;

/// For each spatial axis, the lowest tap of a class.
using TapClass = std::array<int64_t, kTapAxes>;

/// The distance between the taps of one class.
int64_t period_of(const opr::ConvOp::Param& param, size_t axis) {
  const opr::WindowAxis& window = param.axes[axis];
  return param.transposed ? window.stride / std::gcd(window.stride, window.dilation) : 1;
}

/// A tile of a depthwise convolution has only some of the groups.
int64_t count_groups(const opr::ConvOp::Param& param, const TensorShape& filter) {
  return !param.transposed && filter[1] == 1 ? std::min(param.groups, filter.extent(0)) : param.groups;
}

bool suits_stencil(const opr::ConvOp::Param& param, const TensorShape& filter, DType data) {
  const int64_t groups = count_groups(param, filter);
  const int64_t taps = static_cast<int64_t>(filter.total_nr_elems()) / groups;
  if (groups == 1 || filter.extent(0) != groups || filter[1] != 1 || taps > Stencil::kMaxTaps) return false;
  const int64_t across = std::max<int64_t>(filter.extent(filter.ndim - 1), 1);
  return data == dtype::Float32() ||
         fits_widened_stencil(taps / across, (across - 1) * param.axes.back().dilation + 1);
}

/// Whether Winograd's method can compute the convolution, whether or not that pays.
bool suits_winograd(const opr::ConvOp::Param& param, const TensorShape& filter, DType data) {
  const auto is_plain = [](const opr::WindowAxis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  return (data == dtype::Float32() || data == dtype::Float16()) && !param.transposed &&
         !param.sums_directly && param.axes.size() == 2 && std::ranges::all_of(param.axes, is_plain) &&
         filter[2] == 3 && filter[3] == 3;
}

class ConvKernel final : public ProductKernel {
 public:
  ConvKernel(const opr::ConvOp& op, const KernelRequest& request)
      : ProductKernel(op, request), param_(op.param()) {}

  void run(KernelContext& context) const override {
    const SlottedTensors tensors = results(context);
    const auto phases_on = [&](size_t axis) {
      return param_.transposed ? std::min(param_.axes[axis].stride, tensors.axes[kLeadingAxes + axis].extent)
                               : 1;
    };
    const int64_t lines = divide_up(tensors.axes[kLeadingAxes].extent, phases_on(0));
    const int64_t bands = std::min(count_bands(context), lines);
    for (int64_t band = 0; band < bands; ++band) {
      for (std::array<int64_t, kTapAxes> phase{};;) {
        run_phase(context, tensors, phase, even_part(lines, bands, band));
        if (!step(phase, phases_on)) break;
      }
    }
  }

 private:
  /// The phases take turns on bands of the first spatial axis, so that they find the data in a cache. That
  /// does not pay where large weights would be read again for each band. The edges of bands move those of
  /// tiles, so they depend on neither the machine nor the threads.
  int64_t count_bands(const KernelContext& context) const {
    constexpr int64_t kMostWeightBytes = 256 << 10;
    constexpr int64_t kLeastBandBytes = 256 << 10;
    const auto bytes_of = [](const TensorLayout& layout) {
      return static_cast<int64_t>(layout.total_nr_elems() * layout.dtype.size());
    };
    const auto has_phases = [](const opr::WindowAxis& axis) { return axis.stride > 1; };
    if (!param_.transposed || std::ranges::none_of(param_.axes, has_phases) ||
        bytes_of(weight_layout(context)) > kMostWeightBytes)
      return 1;
    const TensorLayout& output = context.output(0).layout();
    const int64_t band_bytes = std::max(4 * bytes_of(weight_layout(context)), kLeastBandBytes);
    return divide_up((bytes_of(context.input(0).layout()) + bytes_of(output)) / output.extent(0), band_bytes);
  }

  size_t rank() const { return param_.axes.size(); }

  int64_t period(size_t axis) const { return period_of(param_, axis); }
  int64_t groups(const TensorLayout& filter) const { return count_groups(param_, filter); }

  int64_t classes_on(const TensorLayout& filter, size_t axis) const {
    return std::min(period(axis), filter.extent(kLeadingAxes + axis));
  }

  bool is_depthwise(const TensorLayout& filter) const {
    return (sums_in_float32() || is_integer()) && suits_stencil(param_, filter, data_dtype());
  }

  Weights::Axis groups_in(const TensorLayout& filter) const {
    return {groups(filter), filter.extent(0) / groups(filter) * stride_of(filter, 0)};
  }

  /// The weights of the first group, or of all groups as columns if the convolution is depthwise.
  Weights weights_in(const TensorLayout& filter, const TapClass& lowest) const {
    Weights weights{.channels = Weights::Axis::of(filter, 1), .columns = Weights::Axis::of(filter, 0)};
    if (!is_depthwise(filter)) {
      weights.columns.count /= groups(filter);
      if (param_.transposed) std::swap(weights.channels, weights.columns);
    }
    for (size_t axis = 0; axis < rank(); ++axis) {
      Weights::Axis& taps = weights.taps[kTapAxes - rank() + axis];
      taps = Weights::Axis::of(filter, kLeadingAxes + axis);
      if (!param_.transposed) continue;
      taps.count = divide_up(taps.count - lowest[axis], period(axis));
      // The highest tap meets the first input.
      if (taps.count > 0) weights.offset += (lowest[axis] + (taps.count - 1) * period(axis)) * taps.stride;
      taps.stride *= -period(axis);
    }
    return weights;
  }

  /// Adds a phase's axis, and gives its class's lowest tap, or the count of taps if none falls on it.
  int64_t add_transposed_axis(Windows& windows, const KernelContext& context, const TensorLayout& filter,
                              size_t axis, SlotLoop outputs, int64_t phase, Interval band) const {
    const opr::WindowAxis& window = param_.axes[axis];
    const TensorLayout& x = context.input(0).layout();
    const int64_t extent = x.extent(kLeadingAxes + axis);
    const int64_t taps = filter.extent(kLeadingAxes + axis);
    const auto [input, output] = Places::on(context, kLeadingAxes + axis);
    const int64_t pad =
        window.resolved(output.whole - param_.output_padding[axis], taps, input.whole).pad_begin;
    const int64_t reach = phase + pad + output.start - input.start * window.stride;
    int64_t lowest = 0;
    while (lowest < taps && (reach - lowest * window.dilation) % window.stride != 0) ++lowest;

    outputs.advance(windows.results, phase);
    outputs.extent = divide_up(outputs.extent - phase, window.stride);
    for (ptrdiff_t& stride : outputs.step) stride *= outputs.extent > 1 ? window.stride : 0;
    Slide slide{outputs.extent, extent, stride_of(x, kLeadingAxes + axis),
                divide_up(taps - lowest, period(axis))};
    slide.dilation = window.dilation * period(axis) / window.stride;
    slide.origin = (reach - lowest * window.dilation) / window.stride - (slide.taps - 1) * slide.dilation;
    if (axis == 0) {
      slide.positions = outputs.extent = std::min(band.end, outputs.extent) - band.begin;
      slide.origin += band.begin;
      if (outputs.extent > 0) outputs.advance(windows.results, band.begin);
    }
    windows.add_axis(slide, outputs);
    return lowest;
  }

  void run_phase(const KernelContext& context, const SlottedTensors& tensors,
                 const std::array<int64_t, kTapAxes>& phase, Interval band) const {
    const TensorLayout& x = context.input(0).layout();
    const TensorLayout& filter = weight_layout(context);
    Product product{Windows::over_channels(context.input(0), tensors)};
    TapClass lowest{};
    int64_t class_number = 0;
    for (size_t axis = 0; axis < rank(); ++axis) {
      const size_t spatial = kLeadingAxes + axis;
      const SlotLoop& outputs = tensors.axes[spatial];
      if (param_.transposed) {
        lowest[axis] =
            add_transposed_axis(product.windows, context, filter, axis, outputs, phase[axis], band);
        // A later phase may have one line fewer.
        if (product.windows.slides.back().positions == 0) return;
      } else {
        const int64_t taps = filter.extent(spatial);
        const opr::WindowAxis window = window_in(context, spatial, param_.axes[axis], taps);
        product.windows.add_axis(Slide::over(x, spatial, window, taps, outputs.extent), outputs);
      }
      class_number = class_number * classes_on(filter, axis) + lowest[axis];
    }
    product.weights = weights_in(filter, lowest);
    attach_weights(product, context,
                   product.weights.tap_count() == 0 ? 0 : static_cast<size_t>(class_number));
    if (is_depthwise(filter)) return run_depthwise(product, context);

    SlotLoop& columns = product.windows.columns;
    SlotLoop by_group{groups(filter), columns.step};
    columns.extent = product.weights.columns.count;
    for (ptrdiff_t& stride : by_group.step) stride *= columns.extent;
    product.repeats.push_back({by_group, product.weights.channels.count * product.windows.channel_stride,
                               groups_in(filter).stride});
    if (suits_winograd(param_, filter, data_dtype())) {
      const Piece::Place rows = Places::on(context, kLeadingAxes).output;
      if (winograd_pays(product.weights.channels.count, product.weights.columns.count, rows.whole,
                        Places::on(context, kLeadingAxes + 1).output.whole)) {
        // The whole weight has decided, so that a narrow slice gets the same rounding.
        if (context.weight_slice) product.narrow_to(*context.weight_slice);
        return convolve_by_winograd(product, setup(), rows.start);
      }
    }
    if (!context.weight_slice && !has_prologue() && has_small_groups(product, setup())) {
      // The stencil wants the channels of all groups as columns.
      Windows all_groups = product.windows;
      all_groups.columns.extent *= groups(filter);
      return run_stencil({.reduction = Reduction::kWeightedSum, .windows = all_groups, .product = &product},
                         setup());
    }
    multiply(product, context);
  }

  void run_depthwise(Product& product, const KernelContext& context) const {
    if (const WeightSlice* const slice = context.weight_slice) {
      product.narrow_to(*slice);
      product.windows.input +=
          slice->first_column * product.windows.channel_stride * static_cast<ptrdiff_t>(data_dtype().size());
    }
    (data_dtype() == dtype::Float32() ? run_stencil : run_widened_stencil)(
        {.reduction = Reduction::kWeightedSum,
         .windows = product.windows,
         .product = &product,
         .dtype = data_dtype(),
         .integer_epilogue = integer_epilogue()},
        setup());
  }

  /// Counts on in row-major order over the spatial axes. False after the last index.
  template <class Extents>
  bool step(std::array<int64_t, kTapAxes>& index, const Extents& extent_on) const {
    for (size_t axis = rank(); axis-- > 0; index[axis] = 0) {
      if (++index[axis] < extent_on(axis)) return true;
    }
    return false;
  }

  opr::ConvOp::Param param_;
};

}  // namespace

Packing conv_packing(const opr::ConvOp& op, const TensorShape& filter, DType data) {
  const opr::ConvOp::Param& param = op.param();
  const int64_t groups = count_groups(param, filter);
  Packing packing{
      .columns = groups, .columns_first = true, .reverses_taps = param.transposed, .panel_width = groups};
  if (!suits_stencil(param, filter, data)) {
    packing.matrices = groups;
    packing.columns = filter.extent(0) / groups;
    packing.channels = filter.extent(1);
    packing.columns_first = !param.transposed;
    if (param.transposed) std::swap(packing.columns, packing.channels);
    packing.panel_width = tile_kernels().panel_width();
    packing.lanes = tile_kernels().lanes;
  }
  for (size_t axis = 0; axis < param.axes.size(); ++axis) {
    const size_t place = kTapAxes - param.axes.size() + axis;
    packing.taps[place] = filter.extent(kLeadingAxes + axis);
    packing.periods[place] = std::min(period_of(param, axis), packing.taps[place]);
  }
  return packing;
}

bool may_take_winograd(const KernelRequest& request) {
  const auto* op = as<opr::ConvOp>(request.op);
  if (!op || !all_constant(request.inputs[1].shape)) return false;
  const TensorShape filter = evaluate_shape(request.inputs[1].shape);
  const auto extent = [&](size_t axis) {
    const Dim& dim = request.outputs[0].shape[kLeadingAxes + axis];
    return dim.is_constant() ? dim.value() : INT32_MAX;
  };
  return suits_winograd(op->param(), filter, request.inputs[0].dtype) &&
         winograd_pays(filter.extent(1), filter.extent(0) / op->param().groups, extent(0), extent(1));
}

std::unique_ptr<Kernel> make_conv_kernel(const KernelRequest& request) {
  const auto* op = as<opr::ConvOp>(request.op);
  return op ? std::make_unique<ConvKernel>(*op, request) : nullptr;
}

}  // namespace inlay::cpu
