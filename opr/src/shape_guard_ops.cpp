#include "inlay/opr/shape_guard_ops.h"

#include <algorithm>
#include <limits>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"

namespace inlay::opr {
namespace {

// Up to here a numerator over a power of two is a float32. Over any other denominator it is further from the
// next integer than its rounding error, so its floor and ceiling are right.
constexpr int64_t kLargestNumerator = (int64_t{1} << std::numeric_limits<float>::digits) - 1;

bool is_exact(const VarType& numerator) {
  return numerator.values && std::ranges::all_of(*numerator.values, [](const Dim& value) {
           return stays_within(value, -kLargestNumerator, kLargestNumerator);
         });
}

}  // namespace

VarTypes ExpectSqueezedOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  const VarType& input = context.input(0);
  for (const Dim& extent : input.shape) {
    if (extent == 1)
      fail<Unsupported>("inlay lacks a Squeeze without axes whose rank depends on an open dim");
    context.require_at_least(max(extent - 1, 1 - extent), 1, "the distance from 1 of an extent that stays");
  }
  return {{input.dtype, input.shape}};
}

Forwarding ExpectSqueezedOp::forwarding(std::span<const VarType> inputs, std::span<const VarType>) const {
  AxisView whole;
  for (size_t axis = 0; axis < inputs[0].rank(); ++axis) whole.axes.push_back({.output_axis = axis});
  return {.view = whole};
}

VarTypes ExactExtentOp::infer(InferContext& context) const {
  const VarType& rounded = context.input(0);
  VarType result{rounded.dtype, rounded.shape};
  if (!rounded.has_known_value() && std::ranges::all_of(context.inputs().subspan(1), is_exact))
    result.values = context.input(1).values;
  return {result};
}

}  // namespace inlay::opr
