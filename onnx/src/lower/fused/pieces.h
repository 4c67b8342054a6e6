#pragma once

// What the lowerings of ONNX Runtime's fused operators share. `what` names an input in errors.

#include <string_view>

#include "lower/node_view.h"

namespace inlay::onnx {

/// That input, which must have the rank.
SymbolVar input_of_rank(NodeView& node, size_t index, std::string_view what, size_t rank);
/// That input, which must hold integers.
SymbolVar integer_input(NodeView& node, size_t index, std::string_view what);
/// A vector with an entry for each position on the last axis of `x`. An empty handle if it is left out.
SymbolVar feature_vector(NodeView& node, size_t index, std::string_view what, SymbolVar x);
/// An attribute that must be 1 at least.
int64_t require_count(NodeView& node, std::string_view attribute);
/// Throws `Unsupported` with `what` if the node has that input.
void refuse_input(const NodeView& node, size_t index, std::string_view what);

/// One extent, as an int64 vector of one.
SymbolVar extent_of(SymbolVar x, int axis);
/// `0, ..., count - 1` as int64.
SymbolVar count_up(SymbolVar count);
/// [begin, end) of one axis, as a view.
SymbolVar part_of(SymbolVar x, int axis, SymbolVar begin, SymbolVar end);
/// Zeros of the dtype of `like`, in the shape that the joined integer vectors give.
SymbolVar zeros_like(SymbolVar like, const SymbolVarArray& shape);
/// Indices into the rows of `table`, of which a gather refuses the negative ones in place of counting from
/// the end.
SymbolVar without_wrapping(SymbolVar indices, SymbolVar table);

/// Float16 and bfloat16 as float32, and any other dtype as it is.
SymbolVar at_full_precision(SymbolVar x);
/// `x + addend`, or `x` if `addend` is an empty handle.
SymbolVar plus_optional(SymbolVar x, SymbolVar addend);

}  // namespace inlay::onnx
