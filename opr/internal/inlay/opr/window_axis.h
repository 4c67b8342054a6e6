#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "inlay/core/operator.h"
#include "inlay/opr/window.h"

namespace inlay::opr {

/// The axes before the spatial ones: batch and channels.
inline constexpr size_t kLeadingAxes = 2;

/// One spatial axis of a `Window`, checked and with its defaults filled in.
struct WindowAxis {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
  Window::Padding padding = Window::Padding::kExplicit;

  /// From a window's first tap to just past its last.
  template <class Extent>
  Extent span(const Extent& taps) const {
    return (taps - 1) * dilation + 1;
  }

  /// How many windows fit `extent`: none if a window is larger than the padded extent.
  Dim count_windows(InferContext& context, const Dim& extent, const Dim& taps, bool ceil_mode = false) const;

  /// The same axis with explicit pads, for when `windows` windows slide over `extent` elements.
  WindowAxis resolved(int64_t extent, int64_t taps, int64_t windows) const;

  /// What each window needs of the input's `axis`, which has this `extent`.
  InputWindow input_window(size_t axis, const Dim& extent, int64_t taps) const;
};

using WindowAxes = std::vector<WindowAxis>;

/// Throws unless `x` has a spatial axis.
size_t count_spatial_axes(const VarType& x);
WindowAxes split_window(const Window& window, size_t spatial_axes);
/// `values`, or `least` for each axis if there are none. Throws for a wrong count or a value out of range.
std::vector<int64_t> per_axis(const std::vector<int64_t>& values, size_t spatial_axes, int64_t least,
                              std::string_view what);

std::string to_string(const std::vector<int64_t>& values);

}  // namespace inlay::opr
