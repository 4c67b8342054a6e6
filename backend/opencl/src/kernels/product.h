#pragma once

// The host's side of product.cl.

#include "inlay/opr/product_op.h"
#include "kernels/packed.h"
#include "kernels/window.h"

namespace inlay::opencl {

/// What the walks of a product have room for.
inline constexpr size_t kProductAxes = 5;
/// Sums of more terms are made in sections.
inline constexpr int64_t kSectionTerms = 2048;

struct Product {
  Walk rows;
  /// A convolution's groups, or a batch of matrices. Packed weights have a matrix for each.
  Walk instances;
  Axis columns;
  Window window;
  /// The place of the first term's weight in a column.
  int64_t first_weight = 0;
};

/// What the kernels of convolutions and matrix products share.
class ProductKernel : public ProgramKernel {
 public:
  /// False for dtypes without a kernel, and for more operands than its arguments have room for.
  static bool suits(const opr::ProductOp& op, const KernelRequest& request);

  /// `depth` is the number of terms in a sum.
  ProductKernel(Queue& queue, const KernelRequest& request, const Dim& depth, bool is_direct);

 protected:
  const std::optional<Packing>& packing() const { return packing_; }
  bool is_direct() const { return is_direct_; }
  /// The weights' own layout, also where they come packed.
  const TensorLayout& weight_layout(const KernelContext& context) const;
  /// The output's axes, with the steps of the result and of the operands.
  Axes result_axes(const KernelContext& context) const;
  /// Whether the weights' zero point changes along the axis.
  bool varies_weight_zero(const Axis& axis) const;
  void multiply(Product product, const KernelContext& context) const;

 private:
  Source source() const final;
  std::string write_epilogue() const;
  std::string write_prologue() const;
  const char* choose_kernel(const Product& product, int64_t matrices, int64_t& groups) const;
  size_t prologue_operands() const { return op_->prologue() ? op_->prologue()->operand_count : 0; }
  /// The bias, the zero points and the epilogue's.
  size_t operand_count() const { return dtypes_.size() - 2 - prologue_operands(); }

  std::shared_ptr<const opr::ProductOp> op_;
  std::vector<DType> dtypes_;
  DType result_;
  std::optional<Packing> packing_;
  TensorLayout unpacked_layout_;
  bool has_long_sums_;
  bool is_direct_;
};

}  // namespace inlay::opencl
