#pragma once

#include <string>
#include <vector>

#include "inlay/core/elements.h"
#include "inlay/core/kernel.h"
#include "inlay/opr/product_op.h"
#include "products/integer_epilogue.h"

namespace inlay::cpu {

/// What the kernels of convolutions and matrix products share: the epilogue, and weights that may come
/// packed.
class ProductKernel : public Kernel {
 public:
  ProductKernel(const opr::ProductOp& op, const KernelRequest& request);

  void prepare(WeightCache& cache) final;

 protected:
  /// The weights' own layout, also where they come packed.
  const TensorLayout& weight_layout(const KernelContext& context) const;
  /// The output and the epilogue's operands. A bias runs along axis 1.
  SlottedTensors results(const KernelContext& context) const;
  /// Points `product` at the run's weights, or if they are packed, at this class of their taps.
  void attach_weights(Product& product, const KernelContext& context, size_t tap_class) const;
  void multiply(Product& product, const KernelContext& context) const;

  bool sums_in_float32() const { return !is_integer_ && is_computed_in_float32(data_dtype_); }
  DType data_dtype() const { return data_dtype_; }
  bool is_packed() const { return unpacked_layout_.has_value(); }
  bool has_prologue() const { return prologue_.has_value(); }
  bool is_integer() const { return is_integer_; }
  const FloatSetup& setup() const { return setup_; }
  /// Null unless the product is an integer one.
  const IntegerEpilogue* integer_epilogue() const { return integer_epilogue_.get(); }

 private:
  DType data_dtype_;
  DType weight_dtype_;
  DType result_dtype_;
  bool is_integer_;
  bool has_bias_;
  std::optional<opr::Formula> formula_;
  std::optional<Prologue> prologue_;
  /// The types of the bias, of the zero points and of the epilogue's operands.
  VarTypes operands_;
  /// These three are for weights that come packed. The last has a column's words before each class.
  std::optional<TensorLayout> unpacked_layout_;
  Packing packing_;
  std::vector<int64_t> earlier_words_;
  FloatSetup setup_;
  std::unique_ptr<IntegerEpilogue> integer_epilogue_;
};

}  // namespace inlay::cpu
