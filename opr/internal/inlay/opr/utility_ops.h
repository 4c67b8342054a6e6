#pragma once

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

class SleepOp final : public BuiltinOperator {
 public:
  explicit SleepOp(double seconds) : seconds_(seconds) {}
  double seconds() const { return seconds_; }

  std::string_view name() const override { return "sleep"; }
  void visit_fields(Fields& fields) override;
  OperatorTraits traits() const override { return {}; }
  bool takes_any_rank() const override { return true; }
  VarTypes infer(InferContext& context) const override;

 private:
  double seconds_;
};

/// A copy. Its kernel allocates the output, unless that has the input's shape already.
class MarkDynamicOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "mark_dynamic"; }
  /// Not pure, or a constant would be folded through it.
  OperatorTraits traits() const override { return {}; }
  bool takes_any_rank() const override { return true; }
  VarFlag output_flags(size_t) const override { return VarFlag::NO_SYS_STATIC_MEM_ALLOC; }
  VarTypes infer(InferContext& context) const override;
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
