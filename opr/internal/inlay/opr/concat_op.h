#pragma once

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

class ConcatOp final : public BuiltinOperator {
 public:
  ConcatOp(size_t axis, bool has_target) : axis_(axis), has_target_(has_target) {}
  size_t axis() const { return axis_; }

  std::string_view name() const override { return "concat"; }
  void visit_fields(Fields& fields) override;
  OperatorTraits traits() const override { return {.pure = true, .crosses_comp_nodes = has_target_}; }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.concat_axis = axis_};
  }

 private:
  size_t axis_;
  bool has_target_;
};

}  // namespace inlay::opr
