#pragma once

#include <cstddef>
#include <cstdint>

#include "inlay/core/tensor.h"

namespace inlay::cpu {

/// Elements of a tensor in host memory. It does not own them.
struct TensorView {
  std::byte* data = nullptr;
  TensorLayout layout;

  TensorView(std::byte* first, const TensorLayout& elements) : data(first), layout(elements) {}
  TensorView(const TensorND& tensor) : data(tensor.raw_ptr()), layout(tensor.layout()) {}

  /// `count` positions of one axis, `step` apart from `start` on.
  TensorView along(size_t axis, int64_t start, int64_t count, int64_t step = 1) const;
};

/// Copies in row-major order. The two have one dtype and equal element counts, and are either disjoint
/// or the very same elements.
void copy_view(const TensorView& target, const TensorView& source, int threads);

/// Copies `count` elements of `size` bytes. Steps are in bytes.
void copy_run(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
              int64_t count, size_t size);

}  // namespace inlay::cpu
