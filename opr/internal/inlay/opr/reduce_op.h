#pragma once

#include "inlay/opr/operator_bases.h"
#include "inlay/opr/reduce.h"

namespace inlay::opr {

/// Inputs: the data and the axes. The mode is SUM, MEAN, MAX, MIN or PRODUCT.
class ReduceOp final : public BuiltinOperator {
 public:
  explicit ReduceOp(const Reduce::Param& param) : param_(param) {}
  const Reduce::Param& param() const { return param_; }

  std::string_view name() const override;
  void visit_fields(Fields& fields) override;
  InputUse input_use(size_t input) const override { return use_after_data(input, 1); }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Reduce::Param param_;
};

/// Inputs: the data and the axis.
class CumsumOp final : public BuiltinOperator {
 public:
  explicit CumsumOp(const Cumsum::Param& param) : param_(param) {}
  const Cumsum::Param& param() const { return param_; }

  std::string_view name() const override { return "cumsum"; }
  void visit_fields(Fields& fields) override;
  InputUse input_use(size_t input) const override { return use_after_data(input, 1); }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Cumsum::Param param_;
};

}  // namespace inlay::opr
