#include "inlay/opr/expect_shape_op.h"

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/make.h"

namespace inlay::opr {

void require_shape(InferContext& context, const VarType& type, const Dims& shape, std::string_view operand) {
  const std::string fault = fmt::format("{} has the shape {}, where {} is expected", operand,
                                        to_string(type.shape), to_string(shape));
  if (type.rank() != shape.size()) fail("{}", fault);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    context.require_equal(type.shape[axis], shape[axis],
                          fmt::format("{}: the extents on axis {}", fault, axis));
  }
}

VarTypes ExpectShapeOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  const VarType& input = context.input(0);
  const Dims expected = integer_operand(context.input(1), "the shape");
  require_shape(context, input, expected, operand_);
  // An unknown extent has the run infer again, which is when it can be checked.
  Dims shape = input.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (expected[axis].is_unknown()) shape[axis] = Dim::unknown();
  }
  return {{input.dtype, shape}};
}

Forwarding ExpectShapeOp::forwarding(std::span<const VarType> inputs, std::span<const VarType>) const {
  AxisView whole;
  for (size_t axis = 0; axis < inputs[0].rank(); ++axis) whole.axes.push_back({.output_axis = axis});
  return {.view = whole};
}

SymbolVar expect_shape(SymbolVar input, const SymbolVarArray& pieces, std::string operand) {
  return make_var<ExpectShapeOp>({input, Concat::make(pieces, 0)}, {}, std::move(operand));
}

}  // namespace inlay::opr
