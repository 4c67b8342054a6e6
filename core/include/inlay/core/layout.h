#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include "inlay/core/dtype.h"

namespace inlay {

/// The extents of a tensor. Rank 0 holds one element.
struct TensorShape {
  static constexpr size_t MAX_NDIM = 12;

  size_t shape[MAX_NDIM] = {};
  size_t ndim = 0;

  TensorShape() = default;
  TensorShape(std::initializer_list<size_t> extents);
  explicit TensorShape(std::span<const size_t> extents);

  size_t& operator[](size_t axis) { return shape[axis]; }
  size_t operator[](size_t axis) const { return shape[axis]; }
  /// The extent as a signed number, for arithmetic with strides.
  int64_t extent(size_t axis) const { return static_cast<int64_t>(shape[axis]); }
  std::span<const size_t> extents() const { return {shape, ndim}; }

  /// Throws if the count does not fit 63 bits.
  size_t total_nr_elems() const;
  bool is_empty() const;
  /// True for the shapes {} and {1}.
  bool is_scalar() const { return ndim == 0 || (ndim == 1 && shape[0] == 1); }
  bool eq_shape(const TensorShape& other) const;
  std::string to_string() const;

  friend bool operator==(const TensorShape& a, const TensorShape& b) { return a.eq_shape(b); }
};

/// A shape with a dtype and signed strides, counted in elements. Stride 0 broadcasts.
struct TensorLayout : TensorShape {
  /// The bytes that a layout touches, relative to its first element: [low_byte, high_byte).
  struct Span {
    ptrdiff_t low_byte = 0;
    ptrdiff_t high_byte = 0;
    size_t dist_byte() const { return static_cast<size_t>(high_byte - low_byte); }
  };

  ptrdiff_t stride[MAX_NDIM] = {};
  DType dtype;

  TensorLayout() = default;
  /// Contiguous: row-major without gaps.
  TensorLayout(const TensorShape& extents, DType element);
  TensorLayout(const TensorShape& extents, std::initializer_list<ptrdiff_t> strides, DType element);

  Span span() const;
  bool is_contiguous() const;
  /// Whether the shapes are equal, and the strides of all axes whose extent is not 1. `==` compares only
  /// the shapes. Throws if the dtypes differ.
  bool eq_layout(const TensorLayout& other) const;
  /// The same elements in the same order under another shape, if strides can express that.
  std::optional<TensorLayout> try_reshape(const TensorShape& extents) const;
  /// Repeats this layout to `extents`, aligning the last axes.
  TensorLayout broadcast(const TensorShape& extents) const;
};

}  // namespace inlay
