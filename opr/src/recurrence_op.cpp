#include "inlay/opr/recurrence_op.h"

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"

namespace inlay::opr {
namespace {

void expect_operand(InferContext& context, size_t index, std::string_view what, DType dtype,
                    const Dims& shape) {
  const VarType& type = context.input(index);
  if (type.dtype != dtype || type.rank() != shape.size())
    fail("{} must be {} {}, not {}", what, dtype.name(), to_string(shape), type.to_string());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    context.require_equal(type.shape[axis], shape[axis],
                          fmt::format("axis {} of {} and its expected extent", axis, what));
  }
}

}  // namespace

void RecurrenceOp::visit_fields(Fields& fields) {
  fields.choice("cell", param_.cell, {"simple", "gru", "lstm"});
  fields.list("activations", param_.activations, [](Fields& own, Activation& activation) {
    own.choice("kind", activation.kind,
               {"sigmoid", "tanh", "relu", "affine", "leaky_relu", "thresholded_relu", "scaled_tanh",
                "hard_sigmoid", "elu", "softsign", "softplus"});
    own("alpha", activation.alpha);
    own("beta", activation.beta);
  });
  fields("reverse", param_.reverse);
  fields("clip", param_.clip);
  fields("couples_gates", param_.couples_gates);
  fields("has_vector", param_.has_vector);
  fields("has_lengths", param_.has_lengths);
}

VarTypes RecurrenceOp::infer(InferContext& context) const {
  const size_t count = param_.lengths_input() + (param_.has_lengths ? 1 : 0);
  expect_input_count(context, count, count);
  if (param_.activations.size() != param_.activation_count())
    fail("its cell takes {} activations, not {}", param_.activation_count(), param_.activations.size());
  if (param_.has_vector && param_.cell == Cell::kSimple) fail("a simple cell takes no vector");
  const VarType& sums = context.input(0);
  const VarType& weights = context.input(kWeights);
  if (sums.rank() != 3 || weights.rank() != 3) fail("its first two inputs must have rank 3");
  const Dim& steps = sums.shape[0];
  const Dim& batch = sums.shape[1];
  const Dim& hidden = weights.shape[1];
  const DType real = dtype::Float32();

  expect_operand(context, 0, "the projected input", real, {steps, batch, param_.gate_count() * hidden});
  expect_operand(context, kWeights, "the recurrent weights", is_half(weights.dtype) ? weights.dtype : real,
                 {param_.gate_count(), hidden, hidden});
  VarTypes outputs{{real, {steps, batch, hidden}}};
  for (size_t state = 0; state < param_.state_count(); ++state) {
    expect_operand(context, kFirstState + state, "an initial state", real, {batch, hidden});
    outputs.push_back({real, {batch, hidden}});
  }
  if (param_.has_vector) {
    const bool is_lstm = param_.cell == Cell::kLstm;
    expect_operand(context, param_.vector_input(), is_lstm ? "the peepholes" : "the reset bias", real,
                   {is_lstm ? 3 * hidden : hidden});
  }
  if (param_.has_lengths)
    expect_operand(context, param_.lengths_input(), "the sequence lengths", dtype::Int32(), {batch});
  return outputs;
}

}  // namespace inlay::opr
