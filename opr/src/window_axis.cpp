#include "inlay/opr/window_axis.h"

#include <algorithm>
#include <limits>

#include "inlay/core/fail.h"

namespace inlay::opr {

Dim WindowAxis::count_windows(InferContext& context, const Dim& extent, const Dim& taps,
                              bool ceil_mode) const {
  // For its checks: the numbers may come from a saved plan.
  split_window({.strides = {stride},
                .dilations = {dilation},
                .pads_begin = {pad_begin},
                .pads_end = {pad_end},
                .padding = padding},
               1);
  context.require_at_least(taps, 1, "the window's taps");
  if (padding != Window::Padding::kExplicit) return ceil_div(extent, stride);
  if (!ceil_mode) return inlay::max(floor_div(extent + pad_begin + pad_end - span(taps), stride) + 1, 0);
  // Rounding up adds no window that starts in the padding at the end.
  const Dim slack = pad_end - span(taps) + stride;
  return inlay::max(ceil_div(extent + pad_begin + slack - inlay::min(inlay::max(slack, 0), stride), stride),
                    0);
}

WindowAxis WindowAxis::resolved(int64_t extent, int64_t taps, int64_t windows) const {
  if (padding == Window::Padding::kExplicit) return *this;
  const int64_t total = std::max<int64_t>((windows - 1) * stride + span(taps) - extent, 0);
  const int64_t begin = padding == Window::Padding::kSameUpper ? total / 2 : total - total / 2;
  return {stride, dilation, begin, total - begin};
}

InputWindow WindowAxis::input_window(size_t axis, const Dim& extent, int64_t taps) const {
  const auto pad_for = [&](int64_t size) {
    return resolved(size, taps, ceil_div(size, stride).value()).pad_begin;
  };
  // "Same" padding is widest where the last window has one element, and narrowest where it has a whole
  // stride.
  const int64_t widest = pad_for(extent.is_constant() ? extent.value() : 1);
  const int64_t narrowest = pad_for(extent.is_constant() ? extent.value() : stride);
  return {axis, stride, -widest, span(taps) - 1 - narrowest};
}

size_t count_spatial_axes(const VarType& x) {
  if (x.rank() <= kLeadingAxes) fail("a window needs batch, channel and spatial axes, not {}", x.to_string());
  return x.rank() - kLeadingAxes;
}

std::vector<int64_t> per_axis(const std::vector<int64_t>& values, size_t spatial_axes, int64_t least,
                              std::string_view what) {
  if (values.empty()) return std::vector<int64_t>(spatial_axes, least);
  if (values.size() != spatial_axes) {
    fail("{} {} must have one entry for each of the {} spatial axes", what, to_string(values), spatial_axes);
  }
  // The limit keeps the kernels' index arithmetic from overflowing.
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  if (std::ranges::min(values) < least || std::ranges::max(values) > kMost) {
    fail("{} {} must be between {} and {}", what, to_string(values), least, kMost);
  }
  return values;
}

WindowAxes split_window(const Window& window, size_t spatial_axes) {
  const std::vector<int64_t> strides = per_axis(window.strides, spatial_axes, 1, "the strides");
  const std::vector<int64_t> dilations = per_axis(window.dilations, spatial_axes, 1, "the dilations");
  const std::vector<int64_t> begins = per_axis(window.pads_begin, spatial_axes, 0, "the leading pads");
  const std::vector<int64_t> ends = per_axis(window.pads_end, spatial_axes, 0, "the trailing pads");
  WindowAxes axes;
  for (size_t i = 0; i < spatial_axes; ++i) {
    if (window.padding != Window::Padding::kExplicit && begins[i] + ends[i] > 0) {
      fail("a window with \"same\" padding takes no pads of its own");
    }
    axes.push_back({strides[i], dilations[i], begins[i], ends[i], window.padding});
  }
  return axes;
}

std::string to_string(const std::vector<int64_t>& values) {
  return inlay::to_string(Dims(values.begin(), values.end()));
}

}  // namespace inlay::opr
