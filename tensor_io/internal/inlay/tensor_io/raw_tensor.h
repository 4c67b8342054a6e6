#pragma once

#include <cstdint>
#include <span>

#include "inlay/core/stored_constant.h"
#include "inlay/core/tensor.h"

namespace inlay {

/// The contiguous layout of a tensor whose extents come from a file. Throws if one is negative, the rank is
/// too high or the size in bytes overflows.
TensorLayout checked_layout(std::span<const int64_t> extents, DType dtype);

inline size_t byte_count(const TensorLayout& layout) { return layout.total_nr_elems() * layout.dtype.size(); }

}  // namespace inlay
