#pragma once

#include "inlay/opr/symbol_var.h"

namespace inlay::onnx {

/// `rounded`, an integer that is computed through floats, with the symbolic values of `whole`, which is the
/// same arithmetic on fractions. A plan takes those values only if its bounds show that no float rounds: each
/// of `numerators` must fit the significand of a float32.
SymbolVar exact_extent(SymbolVar rounded, SymbolVar whole, const SymbolVarArray& numerators);

}  // namespace inlay::onnx
