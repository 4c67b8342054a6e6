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
  const std::optional<Formula>& epilogue() const final { return epilogue_; }
  bool is_weight(size_t input) const final { return input == 1; }
  OperatorPtr with_epilogue(Formula epilogue) const final;
  std::optional<std::string> parameters() const final;
  VarTypes infer(InferContext& context) const final;

 private:
  virtual std::shared_ptr<ProductOp> clone() const = 0;
  virtual std::string own_parameters() const = 0;
  /// The dtypes have been checked.
  virtual Dims infer_shape(InferContext& context) const = 0;

  std::optional<Formula> epilogue_;
};

}  // namespace inlay::opr
