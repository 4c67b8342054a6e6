#pragma once

// A mean and a variance that grow a part at a time, by the formulas of Chan, Golub and LeVeque. No sum of
// squares is ever taken about 0, so a large mean cancels nothing.

#include <cmath>

#include "inlay/opr/normalization_ops.h"

namespace inlay::cpu {

/// What a float cannot hold of `exact`.
inline float rounding_error(double exact) {
  const auto rounded = static_cast<float>(exact);
  return std::isfinite(rounded) ? static_cast<float>(exact - rounded) : 0;
}

struct Moments {
  double mean = 0;
  double variance = 0;

  /// The entries are those of `opr::MomentsOp`, `stride` floats apart.
  static Moments load(const float* entries, ptrdiff_t stride) {
    using opr::MomentsOp;
    return {double{entries[MomentsOp::kMean * stride]} + entries[MomentsOp::kRestOfMean * stride],
            entries[MomentsOp::kVariance * stride]};
  }

  void store(float* entries, ptrdiff_t stride) const {
    using opr::MomentsOp;
    entries[MomentsOp::kMean * stride] = static_cast<float>(mean);
    entries[MomentsOp::kRestOfMean * stride] = rounding_error(mean);
    entries[MomentsOp::kVariance * stride] = static_cast<float>(variance);
  }

  /// `share` is the part of all elements that `other` has.
  Moments joined(const Moments& other, double share) const {
    const double shift = other.mean - mean;
    return {mean + shift * share, (variance + shift * shift * share) * (1 - share) + other.variance * share};
  }
};

}  // namespace inlay::cpu
