#include "inlay/opr/window_functions.h"

#include <algorithm>

#include "inlay/opr/concat.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/io.h"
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

SymbolVar col2im(SymbolVar columns, SymbolVar image_shape, SymbolVar block_shape, const Window& window,
                 const OperatorNodeConfig& config) {
  expect_rank("col2im", "the input", columns, 3, 3);
  const size_t rank = known_length("col2im", "the image's shape", image_shape);
  if (rank == 0 || known_length("col2im", "the block's shape", block_shape) != rank)
    fail("col2im: the shapes of the image and of the block must have one entry for each spatial axis");
  const WindowAxes axes = split_window(window, rank);

  // Each (taps..., windows...) gets its place in the flattened, padded image.
  SymbolVar places = integer(columns, 0);
  SymbolVar pixels = integer(columns, 1);
  SymbolVar all_taps = pixels;
  SymbolVar all_windows = pixels;
  SymbolVarArray padded_shape;
  Dims pads;
  for (size_t i = 0; i < rank; ++i) {
    const WindowAxis& axis = axes[i];
    const SymbolVar taps = entry(block_shape, i);
    const SymbolVar padded = entry(image_shape, i) + (axis.pad_begin + axis.pad_end);
    const SymbolVar windows =
        Elemwise::make({padded - axis.span(taps), integer(columns, axis.stride)}, Elemwise::Mode::FLOOR_DIV) +
        1;
    places = places * padded + positions(taps, 2 * rank - 1 - i) * axis.dilation +
             positions(windows, rank - 1 - i) * axis.stride;
    pixels = pixels * padded;
    all_taps = all_taps * taps;
    all_windows = all_windows * windows;
    padded_shape.push_back(padded);
    pads.emplace_back(axis.pad_begin);
  }

  const SymbolVar batch = extent(columns, 0);
  const SymbolVar channels = extent(columns, 1) / all_taps;
  const SymbolVar checked =
      widened(expect_shape(columns, {batch, channels * all_taps, all_windows}, "the columns"));
  // With the planes last, the scatter looks up each place once for all of them.
  const SymbolVar updates =
      Dimshuffle::make(reshape_to(checked, {batch * channels, all_taps * all_windows}), {1, 0});
  const SymbolVar zeros =
      constant_of_shape(Concat::make({pixels, batch * channels}, 0), checked.make_scalar_dt(0));
  const SymbolVar sums =
      scatter_nd(zeros, with_trailing_axes(places.flatten(), 1), updates, ScatterMode::kAdd, config);
  const SymbolVar images =
      reshape_to(Dimshuffle::make(sums, {1, 0}), {batch, channels, Concat::make(padded_shape, 0)});
  const SymbolVar starts = integers(columns.graph(), pads);
  return narrowed(
      slice(images, starts, starts + image_shape, axis_list(columns, kLeadingAxes, kLeadingAxes + rank)),
      columns);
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
