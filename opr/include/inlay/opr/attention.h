#pragma once

// Operands with heads are (batch, heads, length, head size), or (batch, length, heads * head size) with
// the number of heads as a parameter. Results have the form of the first operand.

#include <cstdint>
#include <optional>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Scaled dot-product attention, as ONNX's Attention. A query that may see no key gives zeros.
struct Attention {
  /// All after `value` may be empty handles.
  struct Inputs {
    SymbolVar query;
    /// Keys and values may have fewer heads than queries: adjacent query heads then share one.
    SymbolVar key;
    SymbolVar value;
    /// Bools that allow, or numbers that are added to the scores. Keys past its last axis are hidden.
    SymbolVar mask;
    /// Of rank 4. They come before `key` and `value`.
    SymbolVar past_key;
    SymbolVar past_value;
    /// For each sample, how many keys are not padding. The queries are then the last of those positions.
    SymbolVar key_lengths;
  };
  struct Param {
    int64_t query_heads = 0;
    int64_t key_heads = 0;
    /// By default `1 / sqrt(head size)`.
    std::optional<float> scale;
    /// If positive, scores become `softcap * tanh(score / softcap)`.
    float softcap = 0;
    bool is_causal = false;
    /// How many positions before and after its own a query sees; -1 for all.
    int64_t left_window = -1;
    int64_t right_window = -1;
    std::optional<DType> softmax_dtype;
  };
  struct Result {
    SymbolVar output;
    /// The past joined with the new, of rank 4.
    SymbolVar present_key;
    SymbolVar present_value;
    /// The (batch, query heads, queries, keys) matrix after each stage.
    SymbolVar scores;
    SymbolVar capped_scores;
    SymbolVar masked_scores;
    SymbolVar probabilities;
  };
  static Result make(const Inputs& inputs, const Param& param, const OperatorNodeConfig& config = {});
};

/// Rotates pairs of each head's features by angles that depend on the position.
struct RotaryEmbedding {
  struct Param {
    int64_t heads = 0;
    /// How many leading features are rotated; 0 for all.
    int64_t rotated_size = 0;
    /// Whether a pair is two neighbours, rather than one feature from each half.
    bool interleaved = false;
  };
  /// `cos` and `sin` are tables (position, pair) that `positions` (batch, length) indexes; if that is an
  /// empty handle, they are (batch, length, pair).
  static SymbolVar make(SymbolVar input, SymbolVar cos, SymbolVar sin, SymbolVar positions,
                        const Param& param, const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr
