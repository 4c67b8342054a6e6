#pragma once

#include <cstddef>
#include <cstdint>

namespace inlay::cpu {

/// The float32 lanes of the widest vector target.
inline constexpr int64_t kMaxLanes = 16;
inline constexpr ptrdiff_t kFloatBytes = sizeof(float);

/// Rows and columns of elements. Strides are in bytes.
struct Plane {
  std::byte* data;
  ptrdiff_t row_stride;
  ptrdiff_t column_stride;

  /// With strides in elements.
  template <class T>
  static Plane of(const T* first, ptrdiff_t row_stride, ptrdiff_t column_stride = 1) {
    constexpr ptrdiff_t kBytes = sizeof(T);
    return {reinterpret_cast<std::byte*>(const_cast<T*>(first)), row_stride * kBytes, column_stride * kBytes};
  }

  template <class T>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(data + index * row_stride);
  }
  Plane from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Plane transposed() const { return {data, column_stride, row_stride}; }
};

}  // namespace inlay::cpu
