#include <algorithm>

#include "inlay/core/inference.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/make.h"
#include "inlay/opr/suppression_op.h"
#include "operands.h"

namespace inlay::opr {

void SuppressionOp::visit_fields(Fields& fields) {
  fields("centred", param_.centred);
  fields("most_slots", param_.most_slots);
}

VarTypes SuppressionOp::infer(InferContext& context) const {
  expect_input_count(context, 4, 5);
  for (size_t i = 0; i < context.inputs().size(); ++i) {
    const DType wanted = i == 2 ? DTypeEnum::Int64 : DTypeEnum::Float32;
    if (context.input(i).dtype != wanted) fail("its input {} must be {}", i, wanted.name());
    if (i >= 2) context.require_equal(product(context.input(i).shape), 1, "the elements of a limit and one");
  }
  const Dims& scores = context.input(1).shape;
  if (scores.size() != 3) fail("the scores must have rank 3");
  if (param_.most_slots < 0) fail("it cannot keep {} boxes", param_.most_slots);
  require_shape(context, context.input(0), {scores[0], scores[2], 4}, "the boxes");
  context.require_at_least(INT32_MAX, scores[2], "the most boxes that it can number");
  const Dim slots = param_.most_slots == INT32_MAX ? scores[2] : inlay::min(scores[2], param_.most_slots);
  return {{dtype::Int32(), {scores[0], scores[1], slots}}};
}

SymbolVar non_max_suppression(SymbolVar boxes, SymbolVar scores, const SuppressionLimits& limits,
                              bool centred, const OperatorNodeConfig& config) {
  const SymbolVar count = limits.boxes_per_class.node() ? limits.boxes_per_class : integer(boxes, 0);
  SuppressionOp::Param param{.centred = centred};
  if (const std::optional<Dims>& known = count.type().values;
      known && known->size() == 1 && known->front().is_constant())
    param.most_slots = static_cast<int32_t>(std::clamp<int64_t>(known->front().value(), 0, INT32_MAX));
  SymbolVarArray inputs = {widened(boxes), widened(scores), count,
                           limits.overlap.node() ? widened(limits.overlap) : boxes.make_scalar(0.0F)};
  if (limits.score.node()) inputs.push_back(widened(limits.score));
  const SymbolVar kept = make_var<SuppressionOp>(inputs, config, param);

  const SymbolVar slots = kept.flatten();
  const SymbolVar filled = select(nonzero(less(slots.make_scalar_dt(-1), slots)), 0, integer(boxes, 0));
  const SymbolVar places = with_trailing_axes(filled, 1);
  const SymbolVar lists = places / extent(kept, 2);
  const SymbolVar classes = extent(kept, 1);
  return Concat::make({lists / classes, Elemwise::make({lists, classes}, Elemwise::Mode::MOD),
                       TypeCvt::make(gather(slots, places, 0), dtype::Int64())},
                      1);
}

}  // namespace inlay::opr
