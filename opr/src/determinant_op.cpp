#include "inlay/opr/determinant_op.h"

#include "compose.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"

namespace inlay::opr {

VarTypes DeterminantOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  const VarType& x = context.input(0);
  expect_float(x);
  if (x.rank() < 2) fail("it takes matrices");
  context.require_equal(x.shape[x.rank() - 2], x.shape.back(), "the rows and the columns");
  return {{x.dtype, Dims(x.shape.begin(), x.shape.end() - 2)}};
}

std::vector<Split> DeterminantOp::splits(std::span<const VarType>, std::span<const VarType> outputs) const {
  std::vector<Split> splits;
  for (size_t axis = 0; axis < outputs[0].rank(); ++axis) splits.push_back({axis, {InputWindow{axis}}});
  return splits;
}

}  // namespace inlay::opr
