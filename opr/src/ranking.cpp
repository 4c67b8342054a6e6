#include "inlay/opr/ranking.h"

#include <utility>

#include "compose.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/make.h"
#include "inlay/opr/ranking_ops.h"
#include "inlay/opr/views.h"
#include "splitting.h"
#include "view_op.h"

namespace inlay::opr {
namespace {

SymbolVar arg_best(SymbolVar input, const ArgParam& param, bool largest, const OperatorNodeConfig& config) {
  const size_t axis = axis_of(largest ? "argmax" : "argmin", input, param.axis);
  const SymbolVar best =
      make_var<ArgBestOp>({input}, config, ArgBestOp::Param{axis, largest, param.last_of_equals});
  return param.keep_dims ? best : squeeze(best, integer(input, param.axis));
}

}  // namespace

VarTypes ArgBestOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  normalize_axis(static_cast<int64_t>(param_.axis), context.input(0).rank());
  Dims shape = context.input(0).shape;
  const Dim searched = std::exchange(shape[param_.axis], 1);
  if (!param_.allows_empty_axis)
    context.require_at_least(searched, has_elements(shape), "the extent of the searched axis");
  return {{dtype::Int64(), shape}};
}

std::vector<Split> ArgBestOp::splits(std::span<const VarType> inputs,
                                     std::span<const VarType> outputs) const {
  return split_free_axes(inputs, 1, outputs[0].shape, [&](size_t axis) { return axis != param_.axis; });
}

VarTypes TopKOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  normalize_axis(static_cast<int64_t>(axis_), context.input(0).rank());
  const VarType& input = context.input(0);
  const Dim k = scalar_operand(context.input(1), "k");
  context.require_at_least(k, 0, "k");
  context.require_at_least(input.shape[axis_], k, "the extent that k elements are taken from");
  Dims shape = input.shape;
  shape[axis_] = k;
  return {{input.dtype, shape}, {dtype::Int64(), shape}};
}

SymbolVar argmax(SymbolVar input, const ArgParam& param, const OperatorNodeConfig& config) {
  return arg_best(input, param, true, config);
}

SymbolVar argmin(SymbolVar input, const ArgParam& param, const OperatorNodeConfig& config) {
  return arg_best(input, param, false, config);
}

SymbolVar hardmax(SymbolVar input, int axis, const OperatorNodeConfig& config) {
  const size_t searched = axis_of("hardmax", input, axis);
  const size_t later_axes = input.rank() - searched - 1;
  const SymbolVar best =
      make_var<ArgBestOp>({input}, config, ArgBestOp::Param{.axis = searched, .allows_empty_axis = true});
  const SymbolVar is_best = equal(best, positions(extent(input, axis), later_axes));
  return Elemwise::make({is_best, input.make_scalar_dt(1), input.make_scalar_dt(0)}, Elemwise::Mode::WHERE);
}

TopK::Result TopK::make(SymbolVar input, SymbolVar k, const Param& param, const OperatorNodeConfig& config) {
  const auto op = std::make_shared<const TopKOp>(axis_of("top_k", input, param.axis), param.largest);
  const SymbolVarArray outputs = inlay::apply(op, {input, k}, config);
  return {outputs[0], outputs[1]};
}

}  // namespace inlay::opr
