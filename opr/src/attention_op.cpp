#include "inlay/opr/attention_op.h"

#include "inlay/core/fail.h"
#include "splitting.h"

namespace inlay::opr {

VarType AttentionOp::output_type() const {
  VarType type{dtype::Float32()};
  for (const size_t axis : param_.order) type.shape.push_back(param_.shape[axis]);
  return type;
}

VarTypes AttentionOp::infer(InferContext&) const { return {output_type()}; }

std::vector<Split> AttentionOp::splits(std::span<const VarType> inputs,
                                       std::span<const VarType> outputs) const {
  const size_t queries = param_.shape.size() - 2;
  std::vector<Split> splits;
  for (size_t axis = 0; axis < outputs[0].rank(); ++axis) {
    const size_t logical = param_.order[axis];
    Split split{axis, {inputs.size(), std::nullopt}};
    bool is_possible = logical <= queries;
    for (size_t input = 0; is_possible && input < inputs.size(); ++input) {
      if (logical == queries && (input == kKey || input == kValue)) continue;
      const size_t own_axis = input == kQuery ? axis : logical;
      const Dim& extent = inputs[input].shape[own_axis];
      const Dim& whole = param_.shape[logical];
      if (add_broadcast_window(split, input, own_axis, extent, whole)) continue;
      // Each entry serves several neighbours.
      is_possible = extent.is_constant() && whole.is_constant() && extent != 0;
      if (is_possible)
        split.windows[input] = InputWindow{.axis = own_axis, .divisor = whole.value() / extent.value()};
    }
    if (is_possible) splits.push_back(std::move(split));
  }
  return splits;
}

}  // namespace inlay::opr
