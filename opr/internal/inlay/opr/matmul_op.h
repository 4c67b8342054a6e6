#pragma once

#include "inlay/opr/product_op.h"

namespace inlay::opr {

/// NumPy's matrix product. An operand is transposed by a view.
class MatMulOp final : public ProductOp {
 public:
  /// With `may_quantize_data`, a kernel may round blocks of input 0 to int8 if the weights are quantised.
  explicit MatMulOp(Sums sums = Sums::kAsFactors, bool may_quantize_data = false)
      : ProductOp(sums), may_quantize_data_(may_quantize_data) {}
  bool may_quantize_data() const { return may_quantize_data_; }

  std::string_view name() const override { return "matmul"; }
  bool takes_any_rank() const override { return true; }

 private:
  std::shared_ptr<ProductOp> clone() const override { return std::make_shared<MatMulOp>(*this); }
  void visit_own_fields(Fields& fields) override;
  Dims infer_shape(InferContext& context) const override;
  std::optional<Split> own_split(std::span<const VarType> inputs, const Dims& output,
                                 size_t axis) const override;
  std::optional<Split> sum_split(std::span<const VarType> inputs) const override;

  bool may_quantize_data_;
};

}  // namespace inlay::opr
