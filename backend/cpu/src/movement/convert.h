#pragma once

#include "formulas/terms.h"

namespace inlay::cpu {

/// Copies rectangles of elements, with any strides, between float32 and a dtype of at most 32 bits.
class Converter {
 public:
  /// Whether there is one that widens this dtype to float32, and one that narrows float32 to it.
  static bool serves(DType dtype);

  Converter(DType from, DType to);

  /// The two do not overlap.
  void operator()(const Plane& from, const Plane& to, int64_t rows, int64_t columns) const;

 private:
  void convert_adjacent(const Plane& from, const Plane& to, int64_t rows, int64_t columns) const;
  void convert_through_tiles(const Plane& from, const Plane& to, int64_t rows, int64_t columns) const;

  DType from_;
  DType to_;
  /// Null for float32 on both sides.
  TermFunction cast_;
};

void convert_array(double* to, const float* from, int64_t count);
void convert_array(float* to, const double* from, int64_t count);

/// Any strides, for elements of `width` bytes. The two may be the very same elements.
void copy_plane(const Plane& from, const Plane& to, int64_t rows, int64_t columns, ptrdiff_t width);

}  // namespace inlay::cpu
