#include "lower/squeeze_all.h"

#include "inlay/core/builtin_operator.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/views.h"

namespace inlay::onnx {
namespace {

/// A view of its whole input, which must have no extent of 1.
class ExpectSqueezedOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "squeeze_all"; }

  VarTypes infer(InferContext& context) const override {
    const VarType& input = context.input(0);
    for (const Dim& extent : input.shape) {
      if (extent == 1)
        fail<Unsupported>("inlay lacks a Squeeze without axes whose rank depends on an open dim");
      context.require_at_least(max(extent - 1, 1 - extent), 1, "the distance from 1 of an extent that stays");
    }
    return {{input.dtype, input.shape}};
  }

  Forwarding forwarding(std::span<const VarType> inputs, std::span<const VarType>) const override {
    AxisView whole;
    for (size_t axis = 0; axis < inputs[0].rank(); ++axis) whole.axes.push_back({.output_axis = axis});
    return {.view = whole};
  }
};

}  // namespace

SymbolVar squeeze_all(SymbolVar input, const OperatorNodeConfig& config) {
  Dims axes;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    if (input.type().shape[axis] == 1) axes.emplace_back(axis);
  }
  const SymbolVar squeezed = opr::squeeze(input, opr::integers(input.graph(), axes), config);
  return all_constant(squeezed.type().shape) ? squeezed : opr::make_var<ExpectSqueezedOp>({squeezed}, config);
}

}  // namespace inlay::onnx
