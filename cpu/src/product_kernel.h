#pragma once

#include <string>
#include <vector>

#include "inlay/core/kernel.h"
#include "inlay/opr/product_op.h"
#include "product.h"

namespace inlay::cpu {

/// What the kernels of convolutions and matrix products share: the epilogue, and packing constant weights.
class ProductKernel : public Kernel {
 public:
  ProductKernel(const opr::ProductOp& op, const KernelRequest& request);

  bool packs(size_t input) const final { return input == 1 && constant_; }
  void prepare(WeightCache& cache) final;

 protected:
  /// The weights' layout, also where a run does not get them.
  const TensorLayout& weight_layout(const KernelContext& context) const;
  /// The output and the epilogue's operands. A bias runs along axis 1.
  SlottedTensors results(const KernelContext& context) const;
  /// Points `product` at the run's weights, or at this part of what `pack` gave.
  void attach_weights(Product& product, const KernelContext& context, size_t part) const;
  void multiply(Product& product, const KernelContext& context) const;

  bool is_float32() const { return dtype_ == dtype::Float32(); }
  const FloatSetup& setup() const { return setup_; }

 private:
  /// Text that is equal for kernels that pack one constant alike.
  virtual std::string packing_key() const = 0;
  virtual std::vector<PackedWeights> pack(const HostTensorND& weights) const = 0;

  DType dtype_;
  bool has_bias_;
  std::optional<opr::Formula> formula_;
  std::optional<Prologue> prologue_;
  /// The bias and the epilogue's.
  VarTypes operands_;
  /// Null unless the weights are to be packed.
  ConstantPtr constant_;
  std::shared_ptr<const std::vector<PackedWeights>> packed_;
  FloatSetup setup_;
};

}  // namespace inlay::cpu
