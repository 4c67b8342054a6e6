// A transposed convolution is one launch for each phase: the outputs whose indices are equal modulo the
// stride. All of them get their sums from the same taps, which lie a period apart.

#include <numeric>

#include "inlay/core/dim_analysis.h"
#include "inlay/opr/conv_op.h"
#include "inlay/opr/tile_places.h"
#include "kernels/families.h"
#include "kernels/product.h"

namespace inlay::opencl {
namespace {

using opr::ConvOp;
using opr::kLeadingAxes;
using Phase = std::array<int64_t, kWindowAxes>;

/// A tile of a depthwise convolution has only some of the groups.
int64_t count_groups(const ConvOp::Param& param, const TensorShape& filter) {
  return !param.transposed && filter[1] == 1 ? std::min(param.groups, filter.extent(0)) : param.groups;
}

Dim depth_of(const ConvOp::Param& param, const Dims& filter) {
  return (param.transposed ? floor_div(filter[0], param.groups) : filter[1]) *
         product(std::span(filter).subspan(kLeadingAxes));
}

bool takes_direct_kernel(const ConvOp::Param& param, const Dims& filter) {
  constexpr int64_t kMostResultsInGroup = 4;
  if (param.groups == 1 || !all_constant(filter)) return false;
  const int64_t results = param.transposed ? filter[1].value() : filter[0].value() / param.groups;
  return results <= kMostResultsInGroup && depth_of(param, filter).value() <= kSectionTerms;
}

/// Then the direct kernel takes all groups as the columns of one matrix.
bool is_depthwise(const ConvOp::Param& param, const TensorShape& filter) {
  return !param.transposed && filter[1] == 1 && filter.extent(0) == count_groups(param, filter);
}

class ConvKernel final : public ProductKernel {
 public:
  ConvKernel(Queue& queue, const ConvOp::Param& param, const KernelRequest& request)
      : ProductKernel(queue, request, depth_of(param, request.inputs[1].shape),
                      takes_direct_kernel(param, request.inputs[1].shape)),
        param_(param) {}

  void run(KernelContext& context) const override {
    const Axes axes = result_axes(context);
    for (Phase phase{};;) {
      run_phase(context, axes, phase);
      size_t axis = param_.transposed ? param_.axes.size() : 0;
      for (; axis > 0; phase[--axis] = 0) {
        if (++phase[axis - 1] < std::min(param_.axes[axis - 1].stride, axes[kLeadingAxes + axis - 1].extent))
          break;
      }
      if (axis == 0) return;
    }
  }

 private:
  void run_phase(const KernelContext& context, Axes axes, const Phase& phase) const {
    const TensorLayout& x = context.input(0).layout();
    const TensorLayout& filter = weight_layout(context);
    Product product = over_channels(x, filter, axes[1]);
    axes[0].steps[kInput] = stride_of(x, 0);
    product.rows.add(axes[0]);
    // Packed weights have a row for each channel of each tap.
    int64_t rows_in_tap = product.window.channels;
    for (size_t axis = kLeadingAxes; axis < filter.ndim; ++axis) rows_in_tap *= filter.extent(axis);
    for (size_t i = 0; i < param_.axes.size(); ++i) {
      const size_t axis = kLeadingAxes + i;
      const size_t place = kWindowAxes - param_.axes.size() + i;
      rows_in_tap /= filter.extent(axis);
      product.window.axes[place] = {filter.extent(axis), x.extent(axis), param_.axes[i].dilation,
                                    stride_of(x, axis), packing() ? rows_in_tap : stride_of(filter, axis)};
      if (param_.transposed) {
        narrow_to_phase(product, context, i, axes[axis], phase[i]);
      } else {
        product.rows.origin[kStart + place] =
            -opr::window_in(context, axis, param_.axes[i], filter.extent(axis)).pad_begin;
        axes[axis].steps[kStart + place] = param_.axes[i].stride;
      }
      product.rows.add(axes[axis]);
    }
    multiply(product, context);
  }

  Product over_channels(const TensorLayout& x, const TensorLayout& filter, Axis results) const {
    const size_t column_axis = param_.transposed ? 1 : 0;
    Product product{.columns = results,
                    .window = {.input_step = stride_of(x, 1),
                               .weight_step = packing() ? 1 : stride_of(filter, 1 - column_axis)}};
    product.columns.steps[kWeights] = stride_of(filter, column_axis);
    if (is_direct() && is_depthwise(param_, filter)) {
      product.columns.steps[kInput] = stride_of(x, 1);
      return product;
    }
    const int64_t groups = count_groups(param_, filter);
    product.window.channels = x.extent(1) / groups;
    product.columns.extent /= groups;
    Axis by_group{groups};
    for (size_t slot = 0; slot < kMostSlots; ++slot)
      by_group.steps[slot] = results.steps[slot] * product.columns.extent;
    by_group.steps[kInput] = product.window.channels * stride_of(x, 1);
    by_group.steps[kWeights] = filter.extent(0) / groups * stride_of(filter, 0);
    product.instances.add(by_group);
    return product;
  }

  /// Output `o` gets `input[i] * tap[t]` where `o + pad = i * stride + t * dilation`.
  void narrow_to_phase(Product& product, const KernelContext& context, size_t i, Axis& outputs,
                       int64_t phase) const {
    const opr::WindowAxis& window = param_.axes[i];
    const size_t place = kWindowAxes - param_.axes.size() + i;
    TapAxis& taps = product.window.axes[place];
    const auto [input, output] = opr::Places::on(context, kLeadingAxes + i);
    const int64_t pad =
        window.resolved(output.whole - param_.output_padding[i], taps.taps, input.whole).pad_begin;
    const int64_t reach = phase + pad + output.start - input.start * window.stride;
    int64_t lowest = 0;
    while (lowest < taps.taps && (reach - lowest * window.dilation) % window.stride != 0) ++lowest;
    const int64_t period = window.stride / std::gcd(window.stride, window.dilation);

    product.rows.skip(outputs, phase);
    product.rows.origin[kStart + place] = (reach - lowest * window.dilation) / window.stride;
    outputs.extent = divide_up(outputs.extent - phase, window.stride);
    for (int64_t& step : outputs.steps) step *= window.stride;
    outputs.steps[kStart + place] = 1;
    product.first_weight += lowest * taps.weight_step;
    taps.taps = divide_up(taps.taps - lowest, period);
    taps.dilation = taps.taps > 1 ? -window.dilation * period / window.stride : 0;
    taps.weight_step *= taps.taps > 1 ? period : 0;
  }

  ConvOp::Param param_;
};

}  // namespace

std::optional<Packing> conv_order(const KernelRequest& request) {
  const auto* const op = as<ConvOp>(request.op);
  if (!op) return std::nullopt;
  const ConvOp::Param& param = op->param();
  const TensorShape filter = evaluate_shape(request.inputs[1].shape);
  const bool is_one_matrix =
      takes_direct_kernel(param, request.inputs[1].shape) && is_depthwise(param, filter);
  Packing packing{.matrices = is_one_matrix ? 1 : count_groups(param, filter),
                  .channels = filter.extent(1),
                  .columns_first = !param.transposed,
                  .panel_width = kPanelWidth};
  packing.columns = filter.extent(0) / packing.matrices;
  if (param.transposed) std::swap(packing.columns, packing.channels);
  for (size_t i = 0; i < param.axes.size(); ++i)
    packing.taps[Packing::kTapAxes - param.axes.size() + i] = filter.extent(kLeadingAxes + i);
  return packing;
}

std::unique_ptr<Kernel> make_conv_kernel(Queue& queue, const KernelRequest& request) {
  const auto* const op = as<ConvOp>(request.op);
  if (!op || !ProductKernel::suits(*op, request) || !is_moderate(op->param().axes) ||
      (op->prologue() && op->param().groups > 1))
    return nullptr;
  return std::make_unique<ConvKernel>(queue, op->param(), request);
}

}  // namespace inlay::opencl
