#include "inlay/opr/skew_op.h"

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"

namespace inlay::opr {

void SkewOp::visit_fields(Fields& fields) {
  fields("first", param_.first);
  fields("slope", param_.slope);
  fields("width", param_.width);
}

VarTypes SkewOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  Dims shape = context.input(0).shape;
  if (shape.size() < 2 || (param_.slope != 1 && param_.slope != -1))
    fail("it needs a matrix and a slope of 1 or -1");
  shape.back() = param_.width;
  return {{context.input(0).dtype, shape}};
}

std::vector<Split> SkewOp::splits(std::span<const VarType>, std::span<const VarType> outputs) const {
  std::vector<Split> splits;
  for (size_t axis = 0; axis + 1 < outputs[0].rank(); ++axis) splits.push_back({axis, {InputWindow{axis}}});
  return splits;
}

}  // namespace inlay::opr
