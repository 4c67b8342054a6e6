#include "inlay/opr/pad.h"

#include <algorithm>

#include "compose.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/pad_op.h"

namespace inlay::opr {

PadOp::Amounts PadOp::amounts(std::span<const VarType> inputs) {
  const size_t rank = inputs[0].rank();
  const Dims pads = integer_operand(inputs[2], "the pads");
  const size_t count = integer_operand(inputs[3], "the axes").size();
  if (pads.size() != 2 * count) fail("{} axes need {} pads, not {}", count, 2 * count, pads.size());
  const std::optional<std::vector<size_t>> axes = axes_operand(inputs[3], rank);
  if (!axes) return {Dims(rank, Dim::unknown()), Dims(rank, Dim::unknown())};
  Amounts amounts{Dims(rank), Dims(rank)};
  for (size_t i = 0; i < count; ++i) {
    amounts.front[(*axes)[i]] = pads[i];
    amounts.back[(*axes)[i]] = pads[count + i];
  }
  return amounts;
}

VarTypes PadOp::infer(InferContext& context) const {
  expect_input_count(context, 4, 4);
  const VarType& input = context.input(0);
  expect_same_dtype(input, context.input(1));
  context.require_equal(product(context.input(1).shape), 1, "the value's element count and 1");
  const auto [front, back] = amounts(context.inputs());
  Dims shape;
  for (size_t axis = 0; axis < input.rank(); ++axis)
    shape.push_back(input.shape[axis] + front[axis] + back[axis]);
  if (mode_ == Padding::Mode::CONSTANT) return {{input.dtype, shape}};
  const Dim is_filled = has_elements(shape);
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    const Dim kept = input.shape[axis] + inlay::min(front[axis], 0) + inlay::min(back[axis], 0);
    const Dim added = inlay::max(front[axis], 0) + inlay::max(back[axis], 0);
    context.require_at_least(kept * is_filled, inlay::min(added, 1) * is_filled,
                             fmt::format("what is left of axis {} to repeat", axis));
  }
  return {{input.dtype, shape}};
}

std::vector<Split> PadOp::splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const {
  const auto [front, back] = amounts(inputs);
  std::vector<Split> splits;
  for (size_t axis = 0; axis < outputs[0].rank(); ++axis) {
    if (!front[axis].is_constant() || !back[axis].is_constant()) continue;
    const int64_t before = front[axis].value();
    const int64_t after = back[axis].value();
    if (mode_ == Padding::Mode::CONSTANT || (before == 0 && after == 0)) {
      splits.push_back({axis, {InputWindow{axis, 1, -before, -before}}});
    } else if (mode_ != Padding::Mode::WRAP && before >= 0 && after >= 0) {
      // Wide enough for an axis that is shorter than its padding, and so is mirrored more than once.
      const int64_t most = std::max(before, after);
      splits.push_back({axis, {InputWindow{axis, 1, -(before + after + most), most}}});
    }
  }
  return splits;
}

SymbolVar Padding::make(SymbolVar input, SymbolVar pads, Mode mode, SymbolVar value, SymbolVar axes,
                        const OperatorNodeConfig& config) {
  if (!value.node() || mode != Mode::CONSTANT) value = input.make_scalar_dt(0);
  if (!axes.node()) axes = axis_list(input, 0, input.rank());
  return make_var<PadOp>({input, value, pads, axes}, config, mode);
}

SymbolVar Padding::make(SymbolVar input, const Param& param, const OperatorNodeConfig& config) {
  Dims pads;
  for (const std::vector<int64_t>* side : {&param.front, &param.back}) {
    if (side->size() > input.rank()) {
      fail("pad of {}: it was given amounts for {} axes", input.type().to_string(), side->size());
    }
    pads.insert(pads.end(), side->begin(), side->end());
    pads.resize(pads.size() + input.rank() - side->size());
  }
  return make(input, integers(input.graph(), pads), param.mode, input.make_scalar_dt(param.value), {},
              config);
}

}  // namespace inlay::opr
