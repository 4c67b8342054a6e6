#pragma once

// A node's inputs and attributes, with the checks that several lowerings need. `what` names an input in
// errors, as in "scale of B".

#include <string_view>

#include "lower/node_view.h"

namespace inlay::onnx {

/// Throws unless the var may have one of these shapes. An open extent passes here, and is checked by the
/// operator that reads it.
void expect_shape(SymbolVar var, std::string_view what, const std::vector<Dims>& shapes);
/// The same for shapes of different ranks. It gives the var, or a view of it that has each run check the open
/// extents.
SymbolVar shape_checked(NodeView& node, SymbolVar var, std::string_view what,
                        const std::vector<Dims>& shapes);

SymbolVar input_of_rank(NodeView& node, size_t index, std::string_view what, size_t rank);
SymbolVar integer_input(NodeView& node, size_t index, std::string_view what);
/// An input of float32, float16 or bfloat16.
SymbolVar float_input(NodeView& node, size_t index, std::string_view what);
/// A vector with an entry for each position on the last axis of `x`. An empty handle if it is left out.
SymbolVar feature_vector(NodeView& node, size_t index, std::string_view what, SymbolVar x);
/// An attribute that must be 1 at least.
int64_t require_count(NodeView& node, std::string_view attribute);
/// Throws `Unsupported` with `what` if the node has that input.
void refuse_input(const NodeView& node, size_t index, std::string_view what);

}  // namespace inlay::onnx
