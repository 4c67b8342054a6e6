#pragma once

// Tensors that follow from shapes and positions.

#include <cstdint>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// `start, start + step, ...` short of `limit`. The operands have one dtype and one element each.
SymbolVar range(SymbolVar start, SymbolVar limit, SymbolVar step, const OperatorNodeConfig& config = {});

/// A view that repeats `value`, which has one element.
SymbolVar constant_of_shape(SymbolVar shape, SymbolVar value, const OperatorNodeConfig& config = {});

/// How many elements the input has, as an int64 of rank 0. It reads no data.
SymbolVar size(SymbolVar input, const OperatorNodeConfig& config = {});

/// Adds an axis of extent `depth` that holds `values[1]` at each index and `values[0]` elsewhere. Negative
/// indices count from the end, and those outside the axis mark nothing. Floats are truncated.
SymbolVar one_hot(SymbolVar indices, SymbolVar depth, SymbolVar values, int axis = -1,
                  const OperatorNodeConfig& config = {});

/// A matrix of the input's shape with 1 where `column - row` is `diagonal`, and 0 elsewhere.
SymbolVar eye_like(SymbolVar input, DType dtype, int64_t diagonal = 0, const OperatorNodeConfig& config = {});

/// Keeps the elements of the last two axes where `column - row` is at least (`upper`) or at most
/// `diagonal`, and makes the others 0. `diagonal` has one integer; an empty handle stands for 0.
SymbolVar trilu(SymbolVar input, SymbolVar diagonal, bool upper, const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
