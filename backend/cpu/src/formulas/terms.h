#pragma once

// The code for one term of a formula, over a rectangle of elements.

#include <cstddef>
#include <cstdint>

#include "inlay/opr/formula.h"

namespace inlay::cpu {

/// The float32 lanes of the widest vector target.
inline constexpr int64_t kMaxLanes = 16;
inline constexpr ptrdiff_t kFloatBytes = sizeof(float);

struct Plane {
  std::byte* data;
  /// In bytes. A term's function gets adjacent columns, or a column stride of 0 and rows that begin with
  /// `kMaxLanes` copies of their one value.
  ptrdiff_t row_stride;
  ptrdiff_t column_stride;

  template <class T>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(data + index * row_stride);
  }
};

struct TermCall {
  const opr::Formula::Term& term;
  /// The last operand's dtype.
  DType operand_dtype;
  int64_t rows;
  int64_t columns;
  /// The result may be the very same elements as an operand.
  Plane result;
  Plane operands[3];
};

using TermFunction = void (*)(const TermCall& call);

/// Vector code for float32 operands. Null for the rarer modes, and for all but a few exponents.
TermFunction find_float_term(opr::Mode mode);
TermFunction find_float_power(float exponent);

/// Serves every mode and cast on every dtype.
void apply_generic_term(const TermCall& call);

}  // namespace inlay::cpu
