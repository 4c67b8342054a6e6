#pragma once

#include "inlay/core/operator.h"

namespace inlay::rewrite {

/// Bounds on the absolute values of some factors, leaving out 0, infinity and NaN. They tell whether factors
/// can be multiplied beforehand, which overflows or underflows where applying them in turn need not.
struct Magnitudes {
  double least = 1;
  double most = 1;

  /// Both are 1 if no element counts, or if the constant's file is missing.
  static Magnitudes of(const ConstantPtr& factors);

  Magnitudes operator*(Magnitudes other) const { return {least * other.least, most * other.most}; }
  Magnitudes reciprocal() const { return {1 / most, 1 / least}; }
  bool are_normal() const { return is_normal_float(least) && is_normal_float(most); }
  static bool is_normal_float(double magnitude);
};

}  // namespace inlay::rewrite
