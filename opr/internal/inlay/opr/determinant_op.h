#pragma once

#include "inlay/opr/operator_bases.h"

namespace inlay::opr {

/// Of each square matrix on the last two axes.
class DeterminantOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "determinant"; }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;
};

}  // namespace inlay::opr
