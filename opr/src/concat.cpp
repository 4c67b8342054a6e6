#include "inlay/opr/concat.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/make.h"

namespace inlay::opr {
namespace {

std::optional<Dims> joined_values(std::span<const VarType> inputs, const Dims& shape, size_t axis) {
  if (!all_constant(shape) || product(shape).value() > static_cast<int64_t>(VarType::kMaxValues)) return {};
  if (shape[axis] == 0 || product(shape) == 0) return Dims();
  const auto rows = static_cast<size_t>(product(std::span(shape).first(axis)).value());
  Dims values;
  for (size_t row = 0; row < rows; ++row) {
    for (const VarType& input : inputs) {
      if (!all_constant(input.shape)) return std::nullopt;
      const size_t width = static_cast<size_t>(product(input.shape).value()) / rows;
      for (size_t i = row * width; i < (row + 1) * width; ++i) {
        values.push_back(input.values ? (*input.values)[i] : Dim::unknown());
      }
    }
  }
  return values;
}

}  // namespace

VarTypes ConcatOp::infer(InferContext& context) const {
  normalize_axis(static_cast<int64_t>(axis_), context.input(0).rank());
  Dims shape = context.input(0).shape;
  for (const VarType& input : context.inputs().subspan(1)) {
    expect_same_dtype(context.input(0), input);
    if (input.rank() != shape.size())
      fail("the ranks {} and {} must be the same", shape.size(), input.rank());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis == axis_) {
        shape[axis] = shape[axis] + input.shape[axis];
        continue;
      }
      context.require_equal(shape[axis], input.shape[axis], fmt::format("the extents on axis {}", axis));
      if (shape[axis].is_unknown() || input.shape[axis].is_constant()) shape[axis] = input.shape[axis];
    }
  }
  return {{context.input(0).dtype, shape, joined_values(context.inputs(), shape, axis_)}};
}

std::vector<Split> ConcatOp::splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const {
  std::vector<Split> splits;
  for (size_t axis = 0; axis < outputs[0].rank(); ++axis) {
    if (axis != axis_) splits.push_back({axis, {inputs.size(), InputWindow{axis}}});
  }
  return splits;
}

SymbolVar Concat::make(const SymbolVarArray& inputs, int axis, const OperatorNodeConfig& config) {
  if (inputs.empty()) fail("concat was given no inputs");
  return make_var<ConcatOp>(inputs, config, normalize_axis(axis, inputs[0].rank()),
                            config.comp_node().valid());
}

}  // namespace inlay::opr
