#pragma once

// The maths of ONNX Runtime's attention operators, in the form that the planner makes into one step.

#include <limits>

#include "lower/node_view.h"

namespace inlay::onnx {

/// Each is (batch, heads, length, head size). Adjacent query heads may share a head of keys and values.
struct Heads {
  SymbolVar query;
  SymbolVar key;
  SymbolVar value;
};

/// What happens to the scores, in this order. The vars broadcast to (batch, heads, queries, keys).
struct Scoring {
  /// 0 stands for `1 / sqrt(head size)`.
  float scale = 0;
  /// If positive, scores become `softcap * tanh(score / softcap)`.
  float softcap = 0;
  /// Each is added by itself, since their sum would have the extents of them all.
  SymbolVarArray biases;
  /// Bools that leave every query a key, or an empty handle.
  SymbolVar visible;
  /// The score of a key that is not visible.
  float hidden = -std::numeric_limits<float>::infinity();
};

struct Attended {
  /// (batch, queries, heads * head size).
  SymbolVar output;
  /// The softmax's input.
  SymbolVar scores;
};

Attended attend(const Heads& heads, const Scoring& scoring, const OperatorNodeConfig& config);

/// The input `attention_bias`, which is (batch or 1, heads or 1, queries, keys).
SymbolVar attention_bias(NodeView& node, size_t index, SymbolVar query);

/// The parts of a last axis that holds queries, keys and values. Their widths are integer vectors of one.
Heads split_projection(SymbolVar packed, SymbolVar query_width, SymbolVar key_width, SymbolVar value_width);

}  // namespace inlay::onnx
