#pragma once

#include "inlay/opr/operator_bases.h"

namespace inlay::opr {

/// The same bits as a dtype of equal width, which is not bool.
class BitCastOp final : public BuiltinOperator {
 public:
  explicit BitCastOp(DType to) : to_(to) {}

  std::string_view name() const override { return "bit_cast"; }
  void visit_fields(Fields& fields) override { fields("to", to_); }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

 private:
  DType to_;
};

}  // namespace inlay::opr
