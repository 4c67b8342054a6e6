#pragma once

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

class SleepOp final : public BuiltinOperator {
 public:
  explicit SleepOp(double seconds) : seconds_(seconds) {}
  double seconds() const { return seconds_; }

  std::string_view name() const override { return "sleep"; }
  std::optional<std::string> parameters() const override;
  OperatorTraits traits() const override { return {}; }
  bool takes_any_rank() const override { return true; }
  VarTypes infer(InferContext& context) const override;

 private:
  double seconds_;
};

/// Inputs: the size and the alignment.
class AllocStorageOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "alloc_storage"; }
  /// Two storages of one size are still two.
  std::optional<std::string> parameters() const override { return std::nullopt; }
  OperatorTraits traits() const override { return {}; }
  InputUse input_use(size_t) const override { return InputUse::kHostValue; }
  VarTypes infer(InferContext& context) const override;
};

}  // namespace inlay::opr
