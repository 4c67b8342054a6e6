#pragma once

#include <cstddef>
#include <optional>

#include "inlay/core/layout.h"

namespace inlay {

/// Where a part lies in a tensor: the part's layout, and the distance between the two first elements.
class SubTensorSpec {
 public:
  SubTensorSpec() = default;
  static SubTensorSpec make_from_layout(const TensorLayout& layout) {
    return make_from_offset_elem(layout, 0);
  }
  static SubTensorSpec make_from_offset_elem(const TensorLayout& layout, ptrdiff_t offset_elem);

  const TensorLayout& layout() const { return layout_; }
  ptrdiff_t offset_elem() const { return offset_elem_; }
  ptrdiff_t offset_byte() const;

  /// Narrows this part to `inner`, which is a part of this part.
  void merge_with(const SubTensorSpec& inner);

 private:
  TensorLayout layout_;
  ptrdiff_t offset_elem_ = 0;
};

/// The positions [begin, end) of one axis, in steps. Negative positions count from the end.
/// A position past the axis is clamped, unless `is_scalar_idx` is set; one before the axis is an error.
class Slice {
 public:
  Slice(std::optional<ptrdiff_t> begin = {}, std::optional<ptrdiff_t> end = {},
        std::optional<ptrdiff_t> step = {}, bool is_scalar_idx = false)
      : begin_(begin), end_(end), step_(step.value_or(1)), is_scalar_idx_(is_scalar_idx) {}

  /// The part has the rank of `layout`. A negative axis counts from the end.
  SubTensorSpec apply(TensorLayout layout, int axis) const;

 private:
  std::optional<ptrdiff_t> begin_;
  std::optional<ptrdiff_t> end_;
  ptrdiff_t step_;
  bool is_scalar_idx_;
};

}  // namespace inlay
