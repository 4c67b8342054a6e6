#include "inlay/core/layout.h"

#include <algorithm>
#include <array>

#include "checked_math.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/region.h"

namespace inlay {

TensorShape::TensorShape(std::initializer_list<size_t> extents)
    : TensorShape(std::span<const size_t>(extents.begin(), extents.size())) {}

TensorShape::TensorShape(std::span<const size_t> extents) : ndim(extents.size()) {
  if (ndim > MAX_NDIM) fail("rank {} is above the limit of {}", ndim, MAX_NDIM);
  std::ranges::copy(extents, shape);
}

size_t TensorShape::total_nr_elems() const {
  if (is_empty()) return 0;
  int64_t count = 1;
  for (size_t axis = 0; axis < ndim; ++axis) {
    if (extent(axis) < 0) fail("the extent {} overflows 63 bits", shape[axis]);
    count = checked_mul(count, extent(axis));
  }
  return static_cast<size_t>(count);
}

bool TensorShape::is_empty() const { return std::find(shape, shape + ndim, 0) != shape + ndim; }

bool TensorShape::eq_shape(const TensorShape& other) const {
  return std::ranges::equal(extents(), other.extents());
}

std::string TensorShape::to_string() const { return inlay::to_string(to_dims(*this)); }

TensorLayout::TensorLayout(const TensorShape& extents, DType element) : TensorShape(extents), dtype(element) {
  int64_t step = total_nr_elems() == 0 ? 0 : 1;
  for (size_t axis = ndim; axis-- > 0;) {
    stride[axis] = step;
    step *= extent(axis);
  }
}

TensorLayout::TensorLayout(const TensorShape& extents, std::initializer_list<ptrdiff_t> strides,
                           DType element)
    : TensorShape(extents), dtype(element) {
  if (strides.size() != ndim) fail("{} strides were given for the shape {}", strides.size(), to_string());
  std::ranges::copy(strides, stride);
}

TensorLayout::Span TensorLayout::span() const {
  if (is_empty()) return {};
  int64_t low = 0;
  int64_t high = 1;
  for (size_t axis = 0; axis < ndim; ++axis) {
    const int64_t reach = checked_mul(extent(axis) - 1, stride[axis]);
    int64_t& end = reach < 0 ? low : high;
    end = checked_add(end, reach);
  }
  const auto width = static_cast<int64_t>(dtype.size());
  return {checked_mul(low, width), checked_mul(high, width)};
}

bool TensorLayout::is_contiguous() const {
  if (is_empty()) return true;
  int64_t step = 1;
  for (size_t axis = ndim; axis-- > 0;) {
    if (shape[axis] != 1 && stride[axis] != step) return false;
    step *= extent(axis);
  }
  return true;
}

bool TensorLayout::eq_layout(const TensorLayout& other) const {
  if (dtype != other.dtype) fail("layouts of {} and {} cannot be compared", dtype.name(), other.dtype.name());
  if (!eq_shape(other)) return false;
  for (size_t axis = 0; axis < ndim; ++axis) {
    if (shape[axis] != 1 && stride[axis] != other.stride[axis]) return false;
  }
  return true;
}

std::optional<TensorLayout> TensorLayout::try_reshape(const TensorShape& extents) const {
  if (extents.total_nr_elems() != total_nr_elems()) return std::nullopt;
  if (eq_shape(extents)) return *this;
  TensorLayout result(extents, dtype);
  if (is_contiguous()) return result;

  std::array<Dim, MAX_NDIM> old_shape, old_strides, new_shape, new_strides;
  std::copy_n(shape, ndim, old_shape.begin());
  std::copy_n(stride, ndim, old_strides.begin());
  std::copy_n(extents.shape, extents.ndim, new_shape.begin());
  if (!reshape_strides({old_shape.data(), ndim}, {old_strides.data(), ndim}, {new_shape.data(), extents.ndim},
                       {new_strides.data(), extents.ndim})) {
    return std::nullopt;
  }
  for (size_t axis = 0; axis < extents.ndim; ++axis) result.stride[axis] = new_strides[axis].value();
  return result;
}

TensorLayout TensorLayout::broadcast(const TensorShape& extents) const {
  TensorLayout result;
  static_cast<TensorShape&>(result) = extents;
  result.dtype = dtype;
  for (size_t axis = 0; axis < ndim; ++axis) {
    const size_t target = extents.ndim - ndim + axis;
    if (ndim > extents.ndim || (shape[axis] != 1 && shape[axis] != extents[target])) {
      fail("the shape {} cannot be broadcast to {}", to_string(), extents.to_string());
    }
    result.stride[target] = shape[axis] == 1 ? 0 : stride[axis];
  }
  return result;
}

}  // namespace inlay
