#pragma once

#include "inlay/opr/operator_bases.h"

namespace inlay::opr {

/// Shifts each row of the last two axes by its own number: `y[i, j] = x[i, first + slope * i + j]`, or 0
/// where there is no such element. Attention turns relative positions into absolute ones that way, and back.
class SkewOp final : public BuiltinOperator {
 public:
  struct Param {
    Dim first;
    /// 1 or -1.
    int64_t slope = 1;
    /// Of the result's rows.
    Dim width;
  };

  explicit SkewOp(Param param) : param_(std::move(param)) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return "skew"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Param param_;
};

}  // namespace inlay::opr
