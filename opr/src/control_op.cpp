#include "inlay/opr/control_op.h"

#include <algorithm>

#include "inlay/core/inference.h"
#include "view_op.h"

namespace inlay::opr {

VarTypes PrefixOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  const VarType& data = context.input(0);
  Dims shape = data.shape;
  shape[normalize_axis(static_cast<int64_t>(axis_), data.rank())] =
      scalar_operand(context.input(1), "the count");
  return {{data.dtype, shape}};
}

Forwarding PrefixOp::forwarding(std::span<const VarType> inputs, std::span<const VarType>) const {
  AxisView view;
  for (size_t axis = 0; axis < inputs[0].rank(); ++axis) view.axes.push_back({.output_axis = axis});
  return {.view = view};
}

VarTypes AddAxisOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  Dims shape = context.input(0).shape;
  shape.insert(shape.begin(), 1);
  return {{context.input(0).dtype, shape}};
}

Dims join_shapes(Dims a, const Dims& b) {
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != b[axis]) a[axis] = Dim::unknown();
  }
  return a;
}

bool admits(const Dims& shape, const Dims& next) {
  return std::ranges::equal(shape, next, [](const Dim& a, const Dim& b) { return a.is_unknown() || a == b; });
}

}  // namespace inlay::opr
