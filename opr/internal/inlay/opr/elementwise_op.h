#pragma once

#include <optional>

#include "inlay/core/builtin_operator.h"
#include "inlay/opr/formula.h"

namespace inlay::opr {

/// A formula over its broadcast inputs.
class ElementwiseOp final : public BuiltinOperator {
 public:
  explicit ElementwiseOp(Formula formula) : formula_(std::move(formula)) {}
  const Formula& formula() const { return formula_; }

  /// A single mode's name, "cast", "quantize", "dequantize", or "elementwise" for a chain.
  std::string_view name() const override;
  void visit_fields(Fields& fields) override;
  bool takes_any_rank() const override { return true; }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  Formula formula_;
};

/// An operator with one output that can apply a formula to each result before storing it, and then has the
/// formula's dtype. The formula's input 0 is that result, and its input `k` is the operator's input
/// `own_input_count() + k - 1`, which broadcasts to the output's shape without enlarging it.
class EpilogueHost : public BuiltinOperator {
 public:
  virtual size_t own_input_count() const = 0;
  virtual const std::optional<Formula>& epilogue() const = 0;
  /// How many inputs a formula may have, input 0 included, if the result has this dtype. It may be 0.
  virtual size_t most_epilogue_inputs(DType result) const = 0;
  /// The same operator with this epilogue in place of the present one.
  virtual OperatorPtr with_epilogue(Formula epilogue) const = 0;
  /// Whether this input holds the weights, which are worth folding into a constant whatever their size.
  virtual bool is_weight(size_t input) const = 0;
};

}  // namespace inlay::opr
