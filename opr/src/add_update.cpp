#include "inlay/opr/add_update.h"

#include <cmath>

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/add_update_op.h"
#include "inlay/opr/make.h"

namespace inlay::opr {

VarTypes AddUpdateOp::infer(InferContext& context) const {
  expect_input_count(context, 2, 2);
  const VarType& old = context.input(kOld);
  const VarType& updated = context.input(kNew);
  expect_same_dtype(old, updated);
  if (updated.rank() != old.rank()) fail("the delta has a higher rank than the tensor");
  for (size_t axis = 0; axis < old.rank(); ++axis)
    context.require_equal(updated.shape[axis], old.shape[axis], "the extents of the sum and of the tensor");
  return {{old.dtype, old.shape}};
}

VarNode* updated_tensor(VarNode* var) {
  while (as<AddUpdateOp>(var->owner_opr()->op())) var = var->owner_opr()->input(AddUpdateOp::kOld);
  return var;
}

SymbolVar AddUpdate::make(SymbolVar dest, SymbolVar delta, const Param& param,
                          const OperatorNodeConfig& config) {
  if (!dest.node() || !delta.node()) fail("add_update was given an empty var");
  const auto* const source = as<InputSource>(updated_tensor(dest.node())->owner_opr()->op());
  if (!source || !source->param().on_device)
    fail("add_update cannot write '{}', which is no SharedDeviceTensor", dest.node()->name());
  if (delta.dtype() != dest.dtype()) {
    fail("add_update: the delta is {}, but '{}' is {}", delta.dtype().name(), dest.node()->name(),
         dest.dtype().name());
  }
  const auto number = [&](double value) {
    if (!dest.dtype().is_float() && value != std::trunc(value))
      fail("add_update: {} is no whole number, and '{}' is {}", value, dest.node()->name(),
           dest.dtype().name());
    return dest.make_scalar_dt(value);
  };
  const auto scaled = [&](SymbolVar x, double factor) { return factor == 1 ? x : x * number(factor); };
  const SymbolVar sum = scaled(dest, param.alpha) + scaled(delta, param.beta);
  return make_var<AddUpdateOp>({param.bias == 0 ? sum : sum + number(param.bias), dest}, config);
}

}  // namespace inlay::opr
