#pragma once

#include "inlay/core/builtin_operator.h"
#include "inlay/opr/normalization.h"

namespace inlay::opr {

class LrnOp final : public BuiltinOperator {
 public:
  explicit LrnOp(const LRN::Param& param) : param_(param) {}
  const LRN::Param& param() const { return param_; }

  std::string_view name() const override { return "lrn"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  LRN::Param param_;
};

}  // namespace inlay::opr
