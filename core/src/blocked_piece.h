#pragma once

#include <vector>

#include "inlay/core/constant_pieces.h"

namespace inlay {

/// A box of a `Blocked` tensor. Only the values that it shares are read.
class BlockedPiece {
 public:
  BlockedPiece(PieceReader& reader, const Blocked& part, const Box& box) : box_(box), block_(part.block) {
    Box wanted = box;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      const int64_t block = part.block.extent(axis);
      const int64_t first = box[axis].start / block;
      if (block > 1) wanted[axis] = {first, box[axis].last() / block - first + 1};
    }
    values_ = reader.read(part.values, wanted);
  }

  DType dtype() const { return values_.dtype(); }
  template <class T>
  const T* first() const {
    return reinterpret_cast<const T*>(values_.raw_ptr());
  }

  /// In elements from `first`, for this position within the box on one axis.
  ptrdiff_t offset(size_t axis, int64_t position) const {
    const int64_t block = block_.extent(axis);
    const BoxAxis& own = box_[axis];
    return values_.layout().stride[axis] *
           (block == 1 ? position : (own.start + position * own.step) / block - own.start / block);
  }

  /// Calls `visit(value)` for the box's elements in row-major order.
  template <class T, class Visit>
  void for_each(const Visit& visit, size_t axis = 0, ptrdiff_t outer = 0) const {
    if (axis == box_.size()) return visit(first<T>()[outer]);
    for (int64_t i = 0; i < box_[axis].count; ++i) {
      const ptrdiff_t at = outer + offset(axis, i);
      axis + 1 == box_.size() ? visit(first<T>()[at]) : for_each<T>(visit, axis + 1, at);
    }
  }

 private:
  Box box_;
  TensorShape block_;
  HostTensorND values_;
};

}  // namespace inlay
