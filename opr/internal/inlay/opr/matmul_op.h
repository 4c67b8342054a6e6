#pragma once

#include "inlay/opr/product_op.h"

namespace inlay::opr {

/// NumPy's matrix product. An operand is transposed by a view.
class MatMulOp final : public ProductOp {
 public:
  std::string_view name() const override { return "matmul"; }
  bool takes_any_rank() const override { return true; }
  size_t own_input_count() const override { return 2; }

 private:
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<MatMulOp>(*this); }
  Dims infer_shape(InferContext& context) const override;
  std::optional<Split> own_split(std::span<const VarType> inputs, const Dims& output,
                                 size_t axis) const override;
  std::optional<Split> sum_split(std::span<const VarType> inputs) const override;
};

}  // namespace inlay::opr
