#pragma once

#include <string>

#include "inlay/core/tensor.h"

namespace inlay::onnx {

/// A float may be off by the sum of these three. Integers and bools must be equal, and so must NaNs and
/// infinities.
struct Tolerance {
  /// Times the largest finite magnitude in the expected tensor.
  double of_largest = 1e-4;
  /// Times the expected element's own magnitude.
  double relative = 0;
  double absolute = 0;
};

struct Comparison {
  bool matches = true;
  /// Between two corresponding elements. Infinite if the dtypes or shapes differ.
  double largest_difference = 0;
  /// Empty for a match. Otherwise the two dtypes, the two shapes, or the element that is furthest off.
  std::string mismatch;
};

/// The tensors may be strided.
Comparison compare(const HostTensorND& actual, const HostTensorND& expected, const Tolerance& tolerance = {});

}  // namespace inlay::onnx
