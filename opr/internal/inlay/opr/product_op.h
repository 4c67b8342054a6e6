#pragma once

#include <memory>
#include <optional>
#include <string>

#include "inlay/opr/elementwise_op.h"

namespace inlay::opr {

/// What convolutions and matrix products have in common: sums of products of input 0 and the weights in
/// input 1, followed by an epilogue.
class ProductOp : public EpilogueHost {
 public:
  /// A float32 formula that is applied to input 0 as it is read, which is the formula's input `data_input`.
  /// Its other inputs vary by channel alone, and are the operator's last ones. Only a pointwise convolution
  /// has one, and gets it after its epilogue and its types.
  struct Prologue {
    Formula formula;
    size_t data_input = 0;
    size_t operand_count = 0;
  };

  const std::optional<Prologue>& prologue() const { return prologue_; }
  OperatorPtr with_prologue(Prologue prologue) const;

  const std::optional<Formula>& epilogue() const final { return epilogue_; }
  bool is_weight(size_t input) const final { return input == 1; }
  OperatorPtr with_epilogue(Formula epilogue) const final;
  void visit_fields(Fields& fields) final;
  VarTypes infer(InferContext& context) const final;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const final;

 private:
  virtual std::shared_ptr<ProductOp> clone() const = 0;
  virtual void visit_own_fields(Fields& /*fields*/) {}
  /// The dtypes have been checked.
  virtual Dims infer_shape(InferContext& context) const = 0;
  /// With the windows of the own inputs only.
  virtual std::optional<Split> own_split(std::span<const VarType> inputs, const Dims& output,
                                         size_t axis) const = 0;
  /// Along the sum, for a float32 product without an epilogue.
  virtual std::optional<Split> sum_split(std::span<const VarType> /*inputs*/) const { return std::nullopt; }

  std::optional<Prologue> prologue_;
  std::optional<Formula> epilogue_;
};

}  // namespace inlay::opr
