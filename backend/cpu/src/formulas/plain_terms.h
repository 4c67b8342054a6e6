#pragma once

#include "formulas/terms.h"

namespace inlay::cpu {

/// A plain loop for one mode on one dtype, which is the last operand's. Null for the rarer ones.
TermFunction find_plain_term(opr::Mode mode, DType dtype);
/// Among bool, int32, int64, float32 and float64. Null for other dtypes.
TermFunction find_plain_cast(DType from, DType to);

}  // namespace inlay::cpu
