#include "inlay/opr/bit_cast_op.h"

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "splitting.h"

namespace inlay::opr {

VarTypes BitCastOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  const VarType& x = context.input(0);
  if (x.dtype.size() != to_.size()) fail("{} and {} differ in width", x.dtype.name(), to_.name());
  if (to_ == dtype::Bool()) fail("not every byte is a bool");
  return {{to_, x.shape}};
}

std::vector<Split> BitCastOp::splits(std::span<const VarType> inputs,
                                     std::span<const VarType> outputs) const {
  return split_free_axes(inputs, 1, outputs[0].shape, [](size_t) { return true; });
}

}  // namespace inlay::opr
