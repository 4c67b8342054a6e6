// Reducing to a target shape. Which axes that reduces may differ from run to run, while a reduction's axes
// are fixed. So each axis is first viewed as a pair, of which the first is reduced and the second kept:
//
//   input (2, 3, 4), target (3, 1)  ->  view (2,  1, 3,  4, 1)  ->  reduce axes 0, 1 and 3

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/reduce.h"
#include "operator_kind.h"
#include "view_op.h"

namespace inlay::opr {
namespace {

// `extent` where `kept` is 1, and otherwise 1.
Dim reduced_extent(const Dim& extent, const Dim& kept) {
  if (kept == extent) return 1;
  if (kept.is_constant()) return kept == 1 ? extent : 1;
  const Dim kept_is_one = inlay::min(kept, 1) * inlay::max(2 - kept, 0);
  return 1 + kept_is_one * (extent - 1);
}

// Inputs: the data and the target shape.
class PairAxesOp final : public ViewOp {
 public:
  std::string_view name() const override { return "reduce_to_shape"; }

  VarTypes infer(InferContext& context) const override {
    expect_input_count(context, 2, 2);
    const VarType& input = context.input(0);
    const Dims target = integer_operand(context.input(1), "the target shape");
    if (target.size() > input.rank())
      fail("the target shape {} has more axes than the input", to_string(target));
    if (input.rank() + target.size() > TensorShape::MAX_NDIM) {
      fail<Unsupported>("the ranks of the input and the target add up to more than {}",
                        TensorShape::MAX_NDIM);
    }
    const size_t dropped = input.rank() - target.size();
    Dims shape(input.shape.begin(), input.shape.begin() + static_cast<ptrdiff_t>(dropped));
    for (size_t axis = 0; axis < target.size(); ++axis) {
      const Dim& extent = input.shape[dropped + axis];
      const Dim reduced = reduced_extent(extent, target[axis]);
      context.require_equal(reduced * target[axis], extent, "a target extent other than 1 and the input's");
      shape.insert(shape.end(), {reduced, target[axis]});
    }
    return {{input.dtype, shape}};
  }
};

SymbolVar reduce_to_shape(SymbolVar input, Reduce::Mode mode, SymbolVar target,
                          const OperatorNodeConfig& config) {
  const SymbolVar paired = make_var<PairAxesOp>({input, target}, {});
  const size_t dropped = 2 * input.rank() - paired.rank();
  Dims axes;
  for (size_t axis = 0; axis < paired.rank(); axis += axis < dropped ? 1 : 2) axes.emplace_back(axis);
  return Reduce::make(paired, integers(input.graph(), axes), {.mode = mode, .keep_dims = false}, config);
}

}  // namespace

OperatorKinds reduce_to_shape_kinds() { return {OperatorKind::of<PairAxesOp>("pair_axes")}; }

SymbolVar Reduce::make(SymbolVar input, const AxisParam& param, SymbolVar target_shape,
                       const OperatorNodeConfig& config) {
  if (param.axis.has_value() == (target_shape.node() != nullptr)) {
    fail("reduce of {}: it takes an axis or a target shape, but was given {}", input.type().to_string(),
         param.axis ? "both" : "neither");
  }
  return param.axis ? make(input, param.mode, *param.axis, config)
                    : reduce_to_shape(input, param.mode, target_shape, config);
}

}  // namespace inlay::opr
