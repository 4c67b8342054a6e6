#include "inlay/opr/attention_op.h"

#include "inlay/core/fail.h"

namespace inlay::opr {

std::optional<std::string> AttentionOp::parameters() const {
  std::string text = fmt::format("{} order {} scale {} nan {} blanks {}", to_string(param_.shape),
                                 to_string(Dims(param_.order.begin(), param_.order.end())), param_.scale,
                                 param_.zeroes_nan, param_.has_blanks);
  for (const Step& step : param_.steps) {
    text += fmt::format(" [{} {} {} {}]", name_of(step.mode), step.if_true, step.if_false, step.fill);
  }
  return text;
}

VarType AttentionOp::output_type() const {
  VarType type{dtype::Float32()};
  for (const size_t axis : param_.order) type.shape.push_back(param_.shape[axis]);
  return type;
}

VarTypes AttentionOp::infer(InferContext&) const { return {output_type()}; }

// A query has been read in full before its result is written, and no other result depends on it.
Forwarding AttentionOp::forwarding(std::span<const VarType>, std::span<const VarType>) const {
  return {.overwrites = {{.output = 0, .input = kQuery}}};
}

}  // namespace inlay::opr
