#pragma once

// Integers of 4 and 2 bits on their way through a graph, in which each has a byte.

#include "lower/lowering.h"

namespace inlay::onnx {

/// ONNX's Cast to such a type: floats are rounded to the nearest even, and the higher bits are dropped.
SymbolVar wrapped_to(SymbolVar x, ElementType type);

/// Limits integers of the type's dtype to the type's range.
SymbolVar saturated_to(SymbolVar x, ElementType type);

/// Gives the results of an operator that only moves elements the type of its data.
void pass_on_sub_byte_type(const OperatorId& op, NodeView& node, Results& results);

}  // namespace inlay::onnx
