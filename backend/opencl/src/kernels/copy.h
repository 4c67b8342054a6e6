#pragma once

#include "launch/launch.h"

namespace inlay::opencl {

/// The unsigned integer with a dtype's size, for kernels that only move elements.
DType word_of(DType dtype);

/// Copies between tensors in a device's memory.
class Copier {
 public:
  explicit Copier(Queue& queue) : compiled_(queue, Source(1).add(cl::copy)) {}

  /// In row-major order. The two have equal counts of elements of one size, and are either disjoint or the
  /// very same elements.
  void copy(const DeviceTensorND& target, const DeviceTensorND& source) const;
  /// For a vector of bytes.
  void clear(const DeviceTensorND& target) const;

 private:
  Compiled compiled_;
};

}  // namespace inlay::opencl
