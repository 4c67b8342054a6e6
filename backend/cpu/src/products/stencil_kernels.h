#pragma once

// The innermost loops of depthwise convolutions and pools, which reduce each channel's windows by themselves.

#include <span>

#include "formulas/shortcut.h"
#include "indexing/windows.h"

namespace inlay::cpu {

enum class Reduction : uint8_t { kWeightedSum, kMean, kMax };

/// A kernel takes this many windows at once. It divides the widths of most networks' images.
inline constexpr int64_t kStencilPositions = 7;

/// A row of taps along the last axis of a window.
struct TapLine {
  ptrdiff_t input_offset;
  ptrdiff_t weight_offset;
};

/// How many channels each group of a convolution has. The number of results is a power of two.
struct GroupShape {
  int64_t inputs = 1;
  int64_t results = 1;
};

/// Windows side by side on the last slide. Each is reduced tap by tap in row-major order, without its
/// padding. A result may be delivered twice.
struct StencilLine {
  const float* input;
  /// The rows of taps that are no padding. Their input offsets are at index 0 of the slide.
  std::span<const TapLine> lines;
  Slide slide;
  /// The taps of a whole window, padding included.
  int64_t window_taps;
  Interval positions;
  int64_t channels;
  ptrdiff_t channel_stride;
  GroupShape group;
  /// For groups of several results: how many channels the tensor has from `input` on.
  int64_t input_channels;

  /// For `kWeightedSum`: a row of adjacent channels for each tap, and in it for each input of a group.
  const float* weights;
  ptrdiff_t weight_stride;
  /// For each of `positions`: what `kMean` divides by, or what `kMax` begins with.
  const float* pool_terms;

  /// Its row 0 is the first of `positions`.
  Destination destination;
};

using StencilKernel = void (*)(const StencilLine& line);

/// The fastest on this machine for lines with this slide and these channels.
StencilKernel find_stencil_kernel(Reduction reduction, const StencilLine& line);

}  // namespace inlay::cpu
