#pragma once

#include "formulas/terms.h"

namespace inlay::cpu {

/// Vector code for int8 or uint8 operands, whose results wrap. Null for the rarer modes.
TermFunction find_byte_term(opr::Mode mode, DType dtype);

}  // namespace inlay::cpu
