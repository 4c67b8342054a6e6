#include "inlay/opr/loss.h"

#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/reduce.h"
#include "operands.h"

namespace inlay::opr {

SymbolVar negative_log_likelihood(SymbolVar log_probabilities, SymbolVar targets, SymbolVar weights,
                                  const LossParam& param, const OperatorNodeConfig& config) {
  const SymbolVar x = log_probabilities;
  expect_float("loss", x);
  expect_rank("loss", "the input", x, 2, TensorShape::MAX_NDIM);
  if (!targets.dtype().is_integer())
    fail("loss: the targets must be integers, not {}", targets.dtype().name());
  const SymbolVar given = converted(
      expect_shape(targets, {extent(x, 0), extents(x, 2, x.rank())}, "the targets"), dtype::Int64());
  const SymbolVar is_ignored =
      param.ignored ? equal(given, given.make_scalar_dt(*param.ignored)) : SymbolVar();
  const auto unless_ignored = [&](SymbolVar value) {
    return param.ignored ? where(is_ignored, value.make_scalar_dt(0), value) : value;
  };

  const SymbolVar classes = without_wrapping(unless_ignored(given), extent(x, 1));
  const SymbolVar class_axis = integer(x, 1);
  const SymbolVar picked =
      widened(squeeze(gather_elements(x, unsqueeze(classes, class_axis), 1, config), class_axis));
  const SymbolVar weight =
      weights.node() ? widened(gather(expect_shape(weights, {extent(x, 1)}, "the weights"), classes, 0))
                     : constant_of_shape(given.symshape(), picked.make_scalar_dt(1));
  const SymbolVar losses = unless_ignored(-picked * weight);
  if (param.reduction == LossParam::Reduction::kNone) return narrowed(losses, x);
  const auto sum = [](SymbolVar terms) {
    return Reduce::make(terms, SymbolVar(), Reduce::Param{.keep_dims = false});
  };
  if (param.reduction == LossParam::Reduction::kSum) return narrowed(sum(losses), x);
  return narrowed(sum(losses) / sum(unless_ignored(weight)), x);
}

}  // namespace inlay::opr
