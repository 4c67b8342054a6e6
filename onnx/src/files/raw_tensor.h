#pragma once

#include <cstdint>
#include <span>

#include "files/file.h"
#include "inlay/core/tensor.h"

namespace inlay::onnx {

/// The contiguous layout of a tensor whose extents come from a file. Throws if one is negative, the rank is
/// too high or the size in bytes overflows.
TensorLayout checked_layout(std::span<const int64_t> extents, DType dtype);

inline size_t byte_count(const TensorLayout& layout) { return layout.total_nr_elems() * layout.dtype.size(); }

/// A tensor over writable bytes from a file, in which a bool may be any byte.
HostTensorND tensor_over(TensorStorage bytes, const TensorLayout& layout);

/// The read-only tensor at `offset`: mapped if it is large and usable as it lies, and otherwise copied.
HostTensorND load_tensor(const File& file, uint64_t offset, const TensorLayout& layout);

}  // namespace inlay::onnx
