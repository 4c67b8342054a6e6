#pragma once

#include "inlay/opr/operator_bases.h"
#include "inlay/opr/reduce.h"

namespace inlay::opr {

/// Inputs: the data and the axes. The mode is SUM, MEAN, MAX, MIN or PRODUCT.
class ReduceOp final : public BuiltinOperator {
 public:
  /// With `as_float32` the data is read as reals, whatever its dtype, and the result is float32.
  explicit ReduceOp(const Reduce::Param& param, bool as_float32 = false)
      : param_(param), as_float32_(as_float32) {}
  const Reduce::Param& param() const { return param_; }
  bool as_float32() const { return as_float32_; }

  std::string_view name() const override;
  void visit_fields(Fields& fields) override;
  InputUse input_use(size_t input) const override { return use_after_data(input, 1); }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Reduce::Param param_;
  bool as_float32_;
};

/// What `extremes` builds: the range of a tensor in one pass, for quantising it.
class ExtremesOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "extremes"; }
  bool takes_any_rank() const override { return true; }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;
};

/// Inputs: the data and the axis.
class CumsumOp final : public BuiltinOperator {
 public:
  /// With `multiplies` it gives running products.
  explicit CumsumOp(const Cumsum::Param& param, bool multiplies = false)
      : param_(param), multiplies_(multiplies) {}
  bool multiplies() const { return multiplies_; }
  const Cumsum::Param& param() const { return param_; }

  std::string_view name() const override { return multiplies_ ? "cumprod" : "cumsum"; }
  void visit_fields(Fields& fields) override;
  InputUse input_use(size_t input) const override { return use_after_data(input, 1); }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Cumsum::Param param_;
  bool multiplies_;
};

}  // namespace inlay::opr
