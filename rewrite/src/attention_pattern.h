#pragma once

// Finding the nodes between the two matrix products of an attention, and those that follow.

#include "editor.h"
#include "inlay/opr/attention_op.h"

namespace inlay::rewrite {

struct AttentionPattern {
  /// An input, with the shape of the result that it goes into.
  struct Operand {
    ValueId value;
    Dims context;
  };

  /// Without shape and order.
  opr::AttentionOp::Param param;
  /// In the order of the operator's inputs.
  std::vector<Operand> operands;
  /// The inputs and outputs of reshapes on the way, which split or merge batch axes.
  std::vector<Dims> regrouped;
  /// The node whose output is the result.
  const Node* last = nullptr;
};

/// The attention that ends in this product of probabilities and values, if it is one.
std::optional<AttentionPattern> match_attention(const Editor& editor, const Node& product);

/// A node that multiplies or divides one value by a constant.
struct Scaling {
  ValueId input;
  float factor;
};

std::optional<Scaling> as_scaling(const Editor& editor, const Node* node);

}  // namespace inlay::rewrite
