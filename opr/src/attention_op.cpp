#include "inlay/opr/attention_op.h"

#include <algorithm>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "splitting.h"

namespace inlay::opr {
namespace {

void check_param(const AttentionOp::Param& param) {
  const size_t rank = param.shape.size();
  bool is_order = rank >= 2 && param.order.size() == rank;
  for (size_t axis = 0; is_order && axis < rank; ++axis)
    is_order = std::ranges::count(param.order, axis) == 1;
  if (!is_computed_in_float32(param.dtype)) fail("its result cannot be {}", param.dtype.name());
  if (!is_order) fail("it needs two axes at least, and an order of them");
  if (param.score_terms.size() > AttentionOp::kMaxScoreTerms)
    fail("it takes at most {} score terms, not {}", AttentionOp::kMaxScoreTerms, param.score_terms.size());
  constexpr Mode kModes[] = {Mode::ADD, Mode::SUB, Mode::MUL,  Mode::TRUE_DIV,
                             Mode::MAX, Mode::MIN, Mode::TANH, Mode::WHERE};
  for (const AttentionOp::ScoreTerm& term : param.score_terms) {
    if (std::ranges::count(kModes, term.mode) == 0) fail("{} is no score term", name_of(term.mode));
  }
}

void check_inputs(const InferContext& context, const AttentionOp::Param& param) {
  const auto operands = std::ranges::count_if(param.score_terms, &AttentionOp::ScoreTerm::has_operand);
  const size_t count =
      AttentionOp::kFirstOperand + static_cast<size_t>(operands) + (param.has_blanks ? 1 : 0);
  expect_input_count(context, count, count);
  for (size_t i = 0; i < count; ++i) {
    const VarType& input = context.input(i);
    if (input.rank() != param.shape.size()) fail("input {} must have rank {}", i, param.shape.size());
    if (!is_computed_in_float32(input.dtype) &&
        (i < AttentionOp::kFirstOperand || input.dtype != dtype::Bool()))
      fail("input {} cannot be {}", i, input.dtype.name());
  }
}

/// `shape` is an input's and `result` the output's, in logical order.
void require_matrices(InferContext& context, const Dims& shape, const Dims& result, const Dims& matrix) {
  const size_t batch_axes = shape.size() - 2;
  for (size_t axis = 0; axis < batch_axes; ++axis) {
    const Dim& extent = shape[axis];
    if (extent == 1 || extent == result[axis]) continue;
    context.require_equal(floor_div(result[axis], inlay::max(extent, 1)) * extent, result[axis],
                          "a multiple of an input's batch extent and the result's");
  }
  const Dims joint = context.broadcast(matrix, {shape[batch_axes], shape.back()});
  for (size_t axis = 0; axis < matrix.size(); ++axis)
    context.require_equal(joint[axis], matrix[axis], "an input's extent and the one that it broadcasts to");
}

}  // namespace

VarType AttentionOp::output_type() const {
  VarType type{param_.dtype};
  for (const size_t axis : param_.order) type.shape.push_back(param_.shape[axis]);
  return type;
}

VarTypes AttentionOp::infer(InferContext& context) const {
  check_param(param_);
  check_inputs(context, param_);
  const Dims& result = param_.shape;
  const size_t rows = result.size() - 2;
  Dims query(result.size());
  for (size_t axis = 0; axis < result.size(); ++axis)
    query[param_.order[axis]] = context.input(kQuery).shape[axis];
  const Dim& size = query.back();
  const Dim& keys = context.input(kValue).shape[rows];
  context.require_at_least(size, 1, "the size of a query");
  for (const Dim& extent : {size, result.back()})
    context.require_at_least(kMaxHeadSize, extent, "the limit on a head's size");
  context.require_equal(context.input(kKey).shape[rows], size, "the sizes of a key and a query");
  context.require_equal(context.input(kValue).shape.back(), result.back(),
                        "the widths of a value and a result");

  require_matrices(context, query, result, {result[rows], size});
  require_matrices(context, context.input(kKey).shape, result, {size, keys});
  require_matrices(context, context.input(kValue).shape, result, {keys, result.back()});
  for (size_t input = kFirstOperand; input < context.inputs().size(); ++input) {
    const bool is_blanks = param_.has_blanks && input + 1 == context.inputs().size();
    require_matrices(context, context.input(input).shape, result, {result[rows], is_blanks ? Dim(1) : keys});
  }
  return {output_type()};
}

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
