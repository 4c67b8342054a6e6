#pragma once

#include <string>

#include "inlay/opr/operator_bases.h"
#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// A view of its first input, whose shape must be the value of its second. Composed operators check operands
/// with it that their parts would broadcast or reshape without complaint.
class ExpectShapeOp final : public BuiltinOperator {
 public:
  explicit ExpectShapeOp(std::string operand) : operand_(std::move(operand)) {}

  std::string_view name() const override { return "expect_shape"; }
  void visit_fields(Fields& fields) override { fields("operand", operand_); }
  InputUse input_use(size_t input) const override { return use_after_data(input, 1); }
  VarTypes infer(InferContext& context) const override;
  Forwarding forwarding(std::span<const VarType> inputs, std::span<const VarType>) const override;

 private:
  std::string operand_;
};

/// `pieces` are integer vectors that join to the shape. `operand` names the input in errors.
SymbolVar expect_shape(SymbolVar input, const SymbolVarArray& pieces, std::string operand);

/// Throws, or leaves it for the run to check, unless the operand has this shape.
void require_shape(InferContext& context, const VarType& type, const Dims& shape, std::string_view operand);

}  // namespace inlay::opr
