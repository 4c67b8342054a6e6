#pragma once

// The code for one term of a formula, over a rectangle of elements.

#include <cstddef>
#include <cstdint>

#include "indexing/plane.h"
#include "inlay/opr/formula.h"

namespace inlay::cpu {

/// Each plane has adjacent columns, or else a column stride of 0 and rows that begin with `kMaxLanes` copies
/// of their one value.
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
/// `a * b + c`, rounded twice as two terms would be.
TermFunction find_product_and_sum();

/// Vector code for int64 operands. Null for most modes.
TermFunction find_index_term(opr::Mode mode);

/// Vector code for a cast between float32 and a narrower dtype, or to int64. Null for other pairs.
TermFunction find_cast_term(DType from, DType to);
/// By the dtype of the quantised side.
TermFunction find_quantize_term(DType codes);
TermFunction find_dequantize_term(DType codes);

/// Serves every mode and cast on every dtype.
void apply_generic_term(const TermCall& call);

}  // namespace inlay::cpu
