#pragma once

#include <string>
#include <vector>

#include "inlay/core/kernel.h"
#include "inlay/opr/product_op.h"
#include "products/product.h"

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

  bool is_float32() const { return dtype_ == dtype::Float32(); }
  const FloatSetup& setup() const { return setup_; }

 private:
  DType dtype_;
  bool has_bias_;
  std::optional<opr::Formula> formula_;
  std::optional<Prologue> prologue_;
  /// The types of the bias and of the epilogue's operands.
  VarTypes operands_;
  /// These three are for weights that come packed. The last has the count of taps before each class.
  std::optional<TensorLayout> unpacked_layout_;
  Packing packing_;
  std::vector<int64_t> earlier_taps_;
  FloatSetup setup_;
};

}  // namespace inlay::cpu
