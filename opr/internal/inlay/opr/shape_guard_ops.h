#pragma once

// Views of a whole input, which importers add for what their inference checks or knows.

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

/// Its input must have no extent of 1.
class ExpectSqueezedOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "squeeze_all"; }
  VarTypes infer(InferContext& context) const override;
  Forwarding forwarding(std::span<const VarType> inputs, std::span<const VarType>) const override;
};

/// A fraction that was rounded in floats, which has its exact whole part as its `values` where the two agree.
/// Inputs: the rounded result, the whole part of the fraction, and the numerators.
class ExactExtentOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "exact_extent"; }
  VarTypes infer(InferContext& context) const override;
  // The integers matter only to inference, so no run computes them.
  InputUse input_use(size_t input) const override {
    return input == 0 ? InputUse::kDeviceValue : InputUse::kShape;
  }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.view = ReshapeView()};
  }
};

}  // namespace inlay::opr
