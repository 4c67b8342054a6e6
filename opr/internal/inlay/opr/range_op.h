#pragma once

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

/// Inputs: the start, the limit and the step.
class RangeOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "range"; }
  InputUse input_use(size_t) const override { return InputUse::kHostValue; }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType>, std::span<const VarType>) const override {
    return {{.along = size_t{0}}};
  }
};

}  // namespace inlay::opr
