#pragma once

#include "inlay/core/dtype.h"

namespace inlay::opr {

/// The dtype to which two operands are converted.
inline DType common_dtype(DType a, DType b) {
  if (a.is_float() != b.is_float()) return a.is_float() ? a : b;
  if (a == dtype::Bool() || b == dtype::Bool()) return a == dtype::Bool() ? b : a;
  if (a.size() != b.size()) return a.size() > b.size() ? a : b;
  if (a.is_float() && a != b) return dtype::Float32();
  return a.is_unsigned() ? b : a;
}

}  // namespace inlay::opr
