#pragma once

// Depthwise convolutions and pools, in which each channel's windows are reduced by themselves, and
// convolutions whose groups are narrower than a vector.

#include "products/integer_epilogue.h"
#include "products/stencil_kernels.h"

namespace inlay::cpu {

struct Stencil {
  /// The most that a window may have: taps on all axes but the last, and taps that have weights.
  static constexpr int64_t kMaxTaps = 256;

  Reduction reduction;
  /// The channels are the columns.
  const Windows& windows;
  /// For `kWeightedSum`: the weights, with one channel. If packed as plain float32, they are a single panel
  /// without padding. Or else a product that `has_small_groups`, with an instance for each.
  const Product* product = nullptr;
  /// For `kMean`: on each slide, the padding that counts, which is all before the input and this much after.
  /// Without it no padding counts.
  const Position* counted_pads = nullptr;
  /// Of the input, and what a pool takes from each input first.
  DType dtype;
  float zero_point = 0;
  /// For `kWeightedSum` of 8-bit integers. Their sums are exact even in float32, since there are so few taps.
  const IntegerEpilogue* integer_epilogue = nullptr;

  /// Writes `StencilLine::weights` for these channels. `shape` is that of packed weights.
  void load_weights(Interval channels, PanelShape shape, float* weights, ptrdiff_t stride) const;
  /// A slide whose extent takes in the padding that counts.
  Slide counted_slide(size_t axis) const;
  /// What `kMean` divides by, as far as the slides in `axes` go.
  int64_t count_divisor(const Position& position, Interval axes) const;
  /// Writes `StencilLine::pool_terms` for positions on the last slide, given `count_divisor` for the others.
  void write_pool_terms(int64_t outer_taps, Interval positions, float* pool_terms) const;
};

/// Of a stencil's product, which may be null.
GroupShape group_shape(const Product* product);

/// Whether a vector holds the results of several groups of a convolution, and their inputs too. For
/// finite weights, the stencil then gives the bits that `multiply_floats` does.
bool has_small_groups(const Product& product, const FloatSetup& setup);

/// For float32 inputs.
void run_stencil(const Stencil& stencil, const FloatSetup& setup);

/// Widens some rows at a time: halves, 8-bit integers, or float32 whose channels are not adjacent. A window
/// must fit: it has `lines` rows of taps along the last axis, which are `span` inputs long.
bool fits_widened_stencil(int64_t lines, int64_t span);
void run_widened_stencil(const Stencil& stencil, const FloatSetup& setup);

/// For pools of those dtypes, with windows of any size.
void run_large_pool(const Stencil& stencil, const FloatSetup& setup);

/// The lowest finite value of a float, and for an integer one that saturates.
double lowest_finite(DType dtype);

}  // namespace inlay::cpu
