#pragma once

// How each ONNX operator is built from ours.
//
// At import, extents are symbolic and operands computed from them have no values yet. So a lowering passes
// operands on as vars, and asks for a value only if the rank of its result depends on it.

#include <span>
#include <string_view>

#include "lower/node_view.h"

namespace inlay::onnx {

constexpr int kNewestOpset = 27;

/// A node's results in ONNX's order. Those that it does not want may be empty handles, or left off the end.
struct Results {
  Results(SymbolVar only) : vars{only} {}
  Results(SymbolVar only, CodeType type) : vars{only}, sub_byte(type) {}
  Results(SymbolVarArray all) : vars(std::move(all)) {}
  Results(std::initializer_list<SymbolVar> all) : vars(all) {}
  explicit Results(Operands all) : operands(std::move(all)) {}

  SymbolVarArray vars;
  /// `ElementType::sub_byte` of them all.
  CodeType sub_byte = CodeType::kNone;
  /// In place of those two, for results that may be sequences or of several types.
  Operands operands;
};

struct Lowering {
  std::string_view name;
  int first_opset;
  /// An `Unsupported` from it says what is lacking, as in "training mode".
  Results (*lower)(NodeView& node);
  int last_opset = kNewestOpset;
  std::string_view domain = {};
};

constexpr Lowering microsoft_lowering(std::string_view name, Results (*lower)(NodeView&)) {
  return {name, 1, lower, 1, kMicrosoftDomain};
}

/// Null for an operator that inlay lacks in every opset.
const Lowering* find_lowering(const OperatorId& id);

// One family in each file.
std::span<const Lowering> block_quantized_lowerings();
std::span<const Lowering> composed_window_lowerings();
std::span<const Lowering> constant_lowerings();
std::span<const Lowering> contraction_lowerings();
std::span<const Lowering> control_lowerings();
std::span<const Lowering> detection_lowerings();
std::span<const Lowering> elementwise_lowerings();
std::span<const Lowering> fused_layer_lowerings();
std::span<const Lowering> fused_norm_lowerings();
std::span<const Lowering> group_query_lowerings();
std::span<const Lowering> indexing_lowerings();
std::span<const Lowering> integer_product_lowerings();
std::span<const Lowering> multi_head_lowerings();
std::span<const Lowering> normalization_lowerings();
std::span<const Lowering> optional_lowerings();
std::span<const Lowering> qlinear_lowerings();
std::span<const Lowering> quantize_lowerings();
std::span<const Lowering> random_lowerings();
std::span<const Lowering> recurrent_lowerings();
std::span<const Lowering> reduction_lowerings();
std::span<const Lowering> resize_lowerings();
std::span<const Lowering> sequence_lowerings();
std::span<const Lowering> shape_lowerings();
std::span<const Lowering> signal_lowerings();
std::span<const Lowering> statistics_lowerings();
std::span<const Lowering> window_lowerings();

/// Whether a var is certain to have no elements.
inline bool is_empty(SymbolVar var) { return product(var.type().shape) == 0; }

}  // namespace inlay::onnx
