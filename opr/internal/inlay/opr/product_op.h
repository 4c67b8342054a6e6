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
  enum class Sums : uint8_t {
    /// All own inputs and the result have one dtype.
    kAsFactors,
    /// The result is float32, and each own input float32, float16 or bfloat16.
    kFloat32,
    /// Exact, and wrapping. The factors are int8 or uint8, and a bias is int32. Two more own inputs, which
    /// are
    /// int32 and broadcast to the result, are subtracted from the data and from the weights: their zero
    /// points.
    /// The data's may vary by row of a matrix product, and the weights' by column. Padding is the zero point.
    kInt32,
  };

  explicit ProductOp(Sums sums) : sums_(sums) {}

  Sums sums() const { return sums_; }
  bool is_integer() const { return sums_ == Sums::kInt32; }
  virtual bool has_bias() const { return false; }
  /// The inputs in front of any zero points.
  size_t factor_and_bias_count() const { return has_bias() ? 3 : 2; }
  size_t own_input_count() const final { return factor_and_bias_count() + (is_integer() ? 2 : 0); }
  size_t most_epilogue_inputs(DType result) const final;

  /// A float formula that is applied to input 0 as it is read, which is the formula's input `data_input`.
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
  /// Checks the own inputs' dtypes.
  DType infer_sums(const InferContext& context) const;

  virtual std::shared_ptr<ProductOp> clone() const = 0;
  virtual void visit_own_fields(Fields& /*fields*/) {}
  /// The dtypes have been checked.
  virtual Dims infer_shape(InferContext& context) const = 0;
  /// With the windows of the own inputs only.
  virtual std::optional<Split> own_split(std::span<const VarType> inputs, const Dims& output,
                                         size_t axis) const = 0;
  /// Along the sum, for a float32 product without an epilogue.
  virtual std::optional<Split> sum_split(std::span<const VarType> /*inputs*/) const { return std::nullopt; }

  Sums sums_;
  std::optional<Prologue> prologue_;
  std::optional<Formula> epilogue_;
};

}  // namespace inlay::opr
