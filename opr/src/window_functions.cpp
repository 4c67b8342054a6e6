#include "inlay/opr/window_functions.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/inference.h"
#include "inlay/opr/col2im_op.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/window_axis.h"
#include "operands.h"

namespace inlay::opr {
namespace {

SymbolVar magnitude_to_power(SymbolVar x, int64_t p) {
  expect_float("lp_pool", x);
  if (p < 1) fail("lp_pool: p must be positive, not {}", p);
  const SymbolVar wide = widened(x);
  if (p == 2) return wide * wide;
  return p == 1 ? abs(wide) : pow(abs(wide), wide.make_scalar_dt(p));
}

SymbolVar root(SymbolVar sum, int64_t p) {
  if (p == 2) return sqrt(sum);
  return p == 1 ? sum : pow(sum, sum.make_scalar_dt(1 / static_cast<double>(p)));
}

/// The same windows without `ceil_mode`: their overhang becomes padding, which an average can count.
PoolParam with_overhang_padded(PoolParam param, size_t spatial_axes) {
  if (!std::exchange(param.ceil_mode, false) || param.window.padding != Window::Padding::kExplicit)
    return param;
  const WindowAxes axes = split_window(param.window, spatial_axes);
  param.window.pads_end.clear();
  for (size_t i = 0; i < spatial_axes; ++i) {
    const int64_t span = axes[i].span(param.kernel[i]);
    const int64_t slack = axes[i].pad_end - span + axes[i].stride;
    param.window.pads_end.push_back(slack - std::clamp<int64_t>(slack, 0, axes[i].stride) + span - 1);
  }
  return param;
}

std::vector<int64_t> checked_kernel(const PoolParam& param, size_t spatial_axes) {
  if (param.kernel.empty()) fail("a pool needs its kernel's extents");
  return per_axis(param.kernel, spatial_axes, 1, "the kernel's extents");
}

}  // namespace

SymbolVar lp_pool(SymbolVar x, const PoolParam& param, int64_t p, const OperatorNodeConfig& config) {
  const size_t spatial_axes = count_spatial_axes(x.type());
  const std::vector<int64_t> taps = checked_kernel(param, spatial_axes);
  const SymbolVar mean =
      average_pool(magnitude_to_power(x, p), with_overhang_padded(param, spatial_axes), true, config);
  return narrowed(root(mean * product(Dims(taps.begin(), taps.end())).value(), p), x);
}

SymbolVar global_lp_pool(SymbolVar x, int64_t p, const OperatorNodeConfig& config) {
  const SymbolVar axes = axis_list(x, kLeadingAxes, kLeadingAxes + count_spatial_axes(x.type()));
  return narrowed(root(Reduce::make(magnitude_to_power(x, p), axes, Reduce::Param(), config), p), x);
}

SymbolVar unpooled_shape(SymbolVar x, const PoolParam& param) {
  const size_t spatial_axes = count_spatial_axes(x.type());
  const std::vector<int64_t> taps = checked_kernel(param, spatial_axes);
  const WindowAxes axes = split_window(param.window, spatial_axes);
  SymbolVarArray shape = {extents(x, 0, kLeadingAxes)};
  for (size_t i = 0; i < spatial_axes; ++i) {
    shape.push_back((extent(x, static_cast<int>(kLeadingAxes + i)) - 1) * axes[i].stride +
                    (axes[i].span(taps[i]) - axes[i].pad_begin - axes[i].pad_end));
  }
  return Concat::make(shape, 0);
}

SymbolVar max_unpool(SymbolVar x, SymbolVar indices, SymbolVar shape, const OperatorNodeConfig& config) {
  if (known_length("max_unpool", "the output's shape", shape) != x.rank())
    fail("max_unpool: the output's shape must have {} entries", x.rank());
  if (indices.dtype() != dtype::Int64())
    fail("max_unpool: the indices must be int64, not {}", indices.dtype().name());
  SymbolVar count = integer(x, 1);
  for (size_t axis = 0; axis < x.rank(); ++axis) count = count * entry(shape, axis);
  const SymbolVar places = without_wrapping(expect_shape(indices, {x.symshape()}, "the indices"), count);
  const SymbolVar flat = scatter_elements(constant_of_shape(count, x.make_scalar_dt(0)), places.flatten(),
                                          x.flatten(), 0, ScatterMode::kReplace, config);
  return expect_shape(
      flat.reshape(shape),
      {extents(x, 0, kLeadingAxes), interval(shape, 0, integer(x, kLeadingAxes), extent(shape, 0))},
      "the output");
}

VarTypes Col2ImOp::infer(InferContext& context) const {
  expect_input_count(context, 3, 3);
  const VarType& columns = context.input(0);
  const Dims image = integer_operand(context.input(1), "the image's shape");
  const Dims taps = integer_operand(context.input(2), "the block's shape");
  if (columns.rank() != 3) fail("the columns must have 3 axes");
  if (image.empty() || image.size() != axes_.size() || taps.size() != axes_.size())
    fail("the shapes of the image and of the block must have one entry for each spatial axis");
  Dim windows = 1;
  for (size_t i = 0; i < axes_.size(); ++i) {
    if (axes_[i].padding != Window::Padding::kExplicit) fail("it takes only explicit pads");
    windows = windows * axes_[i].count_windows(context, image[i], taps[i]);
  }
  const Dim channels = floor_div(columns.shape[1], product(taps));
  context.require_equal(channels * product(taps), columns.shape[1],
                        "the taps of whole channels and the columns' rows");
  context.require_equal(windows, columns.shape[2], "the counts of the windows and of the columns");
  Dims shape = {columns.shape[0], channels};
  shape.insert(shape.end(), image.begin(), image.end());
  return {{columns.dtype, shape}};
}

std::vector<Split> Col2ImOp::splits(std::span<const VarType> inputs, std::span<const VarType>) const {
  std::vector<Split> splits = {{size_t{0}, {InputWindow{0}}}};
  const Dim taps = product(integer_operand(inputs[2], "the block's shape"));
  if (taps.is_constant()) splits.push_back({size_t{1}, {InputWindow{1, taps.value(), 0, taps.value() - 1}}});
  return splits;
}

SymbolVar col2im(SymbolVar columns, SymbolVar image_shape, SymbolVar block_shape, const Window& window,
                 const OperatorNodeConfig& config) {
  const WindowAxes axes = split_window(window, known_length("col2im", "the image's shape", image_shape));
  return narrowed(make_var<Col2ImOp>({widened(columns), image_shape, block_shape}, config, axes), columns);
}

std::pair<SymbolVar, SymbolVar> causal_conv(SymbolVar x, SymbolVar filter, SymbolVar bias, SymbolVar past,
                                            bool silu, const OperatorNodeConfig& config) {
  expect_rank("causal_conv", "the input", x, 3, 3);
  expect_rank("causal_conv", "the filter", filter, 3, 3);
  const Dim& channels = filter.type().shape[0];
  if (!channels.is_constant()) fail<Unsupported>("a causal filter whose channels are not known beforehand");
  const SymbolVar past_shape = Concat::make({extents(x, 0, 2), extent(filter, 2) - 1}, 0);
  const SymbolVar history = past.node() ? expect_shape(past, {past_shape}, "the past state")
                                        : constant_of_shape(past_shape, x.make_scalar_dt(0));
  const SymbolVar joined = Concat::make({history, x}, 2);
  SymbolVar y = conv(joined, filter, bias, {.groups = channels.value()}, config);
  if (silu) y = Elemwise::make({y}, Elemwise::Mode::SILU);
  return {y, interval(joined, 2, extent(x, 2), extent(joined, 2))};
}

}  // namespace inlay::opr
