#pragma once

#include "inlay/core/builtin_operator.h"
#include "inlay/opr/reduce.h"

namespace inlay::opr {

/// Inputs: the data and the axes. The mode is SUM, MEAN, MAX, MIN or PRODUCT.
class ReduceOp final : public BuiltinOperator {
 public:
  explicit ReduceOp(const Reduce::Param& param) : param_(param) {}
  const Reduce::Param& param() const { return param_; }

  std::string_view name() const override;
  std::optional<std::string> parameters() const override;
  InputUse input_use(size_t input) const override {
    return input == 0 ? InputUse::kDeviceValue : InputUse::kHostValue;
  }
  VarTypes infer(InferContext& context) const override;

 private:
  Reduce::Param param_;
};

/// Inputs: the data and the axis. The output may have the data's address.
class CumsumOp final : public BuiltinOperator {
 public:
  explicit CumsumOp(const Cumsum::Param& param) : param_(param) {}
  const Cumsum::Param& param() const { return param_; }

  std::string_view name() const override { return "cumsum"; }
  std::optional<std::string> parameters() const override;
  InputUse input_use(size_t input) const override {
    return input == 0 ? InputUse::kDeviceValue : InputUse::kHostValue;
  }
  VarTypes infer(InferContext& context) const override;
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.overwrites = {{.output = 0, .input = 0}}};
  }

 private:
  Cumsum::Param param_;
};

}  // namespace inlay::opr
