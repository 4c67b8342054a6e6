#pragma once

// Depthwise convolutions and pools of float32, in which each channel's windows are reduced by themselves.

#include "products/product.h"
#include "products/stencil_kernels.h"

namespace inlay::cpu {

struct Stencil {
  /// The most that a window may have: taps on all axes but the last, and taps that have weights.
  static constexpr int64_t kMaxTaps = 256;

  Reduction reduction;
  /// The channels are the columns.
  const Windows& windows;
  /// For `kWeightedSum`: the weights, with one channel. If packed, they are a single panel without padding.
  const Product* product = nullptr;
  /// For `kMean`: on each slide, the padding that counts, which is all before the input and this much after.
  /// Without it no padding counts.
  const Position* counted_pads = nullptr;

  /// A slide whose extent takes in the padding that counts.
  Slide counted_slide(size_t axis) const;
  /// What `kMean` divides by, as far as the slides in `axes` go.
  int64_t count_divisor(const Position& position, Interval axes) const;
};

void run_stencil(const Stencil& stencil, const FloatSetup& setup);

}  // namespace inlay::cpu
