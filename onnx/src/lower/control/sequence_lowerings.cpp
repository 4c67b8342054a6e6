#include "inlay/core/inference.h"
#include "lower/checked_inputs.h"
#include "lower/compose.h"
#include "lower/lowering.h"
#include "sequence.h"

namespace inlay::onnx {
namespace {

Results result_of(SequencePtr sequence) { return Results(Operands{{.sequence = std::move(sequence)}}); }

SymbolVar as_scalar(SymbolVar x) { return x.rank() > 0 ? x.reshape(constants(x, {})) : x; }

/// Exporters also give a position as a vector of one.
SymbolVar position(NodeView& node, size_t index) {
  return as_scalar(as_int64(integer_input(node, index, "position")));
}

SymbolVar optional_position(NodeView& node, size_t index) {
  return node.has_input(index) ? position(node, index) : SymbolVar();
}

Results empty(NodeView& node) {
  return result_of(list_sequence(node.graph(), node.get<DType>("dtype", dtype::Float32()), {}));
}

Results construct(NodeView& node) {
  return result_of(list_sequence(node.graph(), node.input(0).dtype(), node.all_inputs()));
}

Results insert(NodeView& node) {
  return result_of(node.sequence(0).inserted(node.input(1), optional_position(node, 2)));
}

Results erase(NodeView& node) { return result_of(node.sequence(0).erased(optional_position(node, 1))); }
Results at(NodeView& node) { return node.sequence(0).at(position(node, 1)); }
Results length(NodeView& node) { return as_scalar(node.sequence(0).length()); }

Results split(NodeView& node) {
  const SymbolVar whole = node.input(0);
  const size_t axis = normalize_axis(node.get<int64_t>("axis", 0), whole.rank());
  return result_of(split_sequence(whole, axis, node.optional_input(1), node.get("keepdims", true)));
}

Results concat(NodeView& node) {
  return node.sequence(0).joined(node.require<int>("axis"), node.get("new_axis", false));
}

constexpr Lowering kLowerings[] = {
    {"ConcatFromSequence", 11, concat}, {"SequenceAt", 11, at},         {"SequenceConstruct", 11, construct},
    {"SequenceEmpty", 11, empty},       {"SequenceErase", 11, erase},   {"SequenceInsert", 11, insert},
    {"SequenceLength", 11, length},     {"SplitToSequence", 11, split},
};

}  // namespace

std::span<const Lowering> sequence_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
