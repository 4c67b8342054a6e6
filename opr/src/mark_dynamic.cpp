#include <utility>

#include "inlay/core/inference.h"
#include "inlay/opr/make.h"
#include "inlay/opr/utility.h"
#include "inlay/opr/utility_ops.h"

namespace inlay::opr {
namespace {

bool may_be_shape_or_index(const VarType& type) {
  return type.dtype.is_integer() && type.rank() == 1 && type.shape[0].is_constant() &&
         std::cmp_less_equal(type.shape[0].value(), TensorShape::MAX_NDIM);
}

}  // namespace

VarTypes MarkDynamicOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  const VarType& input = context.input(0);
  return {{input.dtype, may_be_shape_or_index(input) ? input.shape : Dims(input.rank(), Dim::unknown())}};
}

SymbolVar MarkDynamicVar::make(SymbolVar input, const OperatorNodeConfig& config) {
  return make_var<MarkDynamicOp>({input}, config);
}

}  // namespace inlay::opr
