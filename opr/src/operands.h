#pragma once

// Pieces that the detection operators, the losses and their kin are composed of, beside those in compose.h.

#include "compose.h"
#include "inlay/core/fail.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/views.h"

namespace inlay::opr {

inline SymbolVar converted(SymbolVar x, DType dtype) {
  return x.dtype() == dtype ? x : TypeCvt::make(x, dtype);
}

/// The extents of the axes [first, last), as a vector.
inline SymbolVar extents(SymbolVar x, size_t first, size_t last) {
  return interval(x.symshape(), 0, integer(x, static_cast<int64_t>(first)),
                  integer(x, static_cast<int64_t>(last)));
}

/// One entry of a vector, as a vector of one.
inline SymbolVar entry(SymbolVar vector, size_t index) {
  const auto first = static_cast<int64_t>(index);
  return interval(vector, 0, integer(vector, first), integer(vector, first + 1));
}

/// The length of an integer vector that decides a rank.
inline size_t known_length(std::string_view op, std::string_view operand, SymbolVar vector) {
  expect_rank(op, operand, vector, 1, 1);
  const Dim& length = vector.type().shape[0];
  if (!vector.dtype().is_integer())
    fail("{}: {} must hold integers, not {}", op, operand, vector.dtype().name());
  if (!length.is_constant()) fail<Unsupported>("{}: the length of {} must be known beforehand", op, operand);
  return static_cast<size_t>(length.value());
}

/// Moves negative indices out of an axis of this extent, so that a gather or a scatter refuses them rather
/// than count them from the end.
inline SymbolVar without_wrapping(SymbolVar indices, SymbolVar axis_extent) {
  return where(less(indices, indices.make_scalar_dt(0)), indices - as_scalar(axis_extent), indices);
}

/// For `infer`: throws unless the first `count` inputs are all float32 or all float64.
inline void expect_working_floats(const InferContext& context, size_t count) {
  const DType dtype = context.input(0).dtype;
  for (size_t i = 0; i < count; ++i) {
    if (context.input(i).dtype != working_dtype(dtype)) fail("it takes float32 alone or float64 alone");
  }
}

}  // namespace inlay::opr
