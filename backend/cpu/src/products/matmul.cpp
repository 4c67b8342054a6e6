#include "families.h"
#include "inlay/opr/matmul_op.h"
#include "products/product_kernel.h"

namespace inlay::cpu {
namespace {

Weights matrix_in(const TensorLayout& b) {
  if (b.ndim == 1) return {.channels = Weights::Axis::of(b, 0)};
  return {.channels = Weights::Axis::of(b, b.ndim - 2), .columns = Weights::Axis::of(b, b.ndim - 1)};
}

// Along the batch axis that lies this far before the last one.
ptrdiff_t batch_stride(const TensorLayout& operand, size_t from_last) {
  return from_last + 2 < operand.ndim ? stride_of(operand, operand.ndim - 3 - from_last) : 0;
}

class MatMulKernel final : public ProductKernel {
 public:
  using ProductKernel::ProductKernel;

  void run(KernelContext& context) const override {
    const TensorLayout& a = context.input(0).layout();
    const TensorLayout& b = weight_layout(context);
    SlottedTensors tensors = results(context);
    const auto take_axis_of = [&](const TensorLayout& operand) {
      if (operand.ndim == 1) return SlotLoop();
      const SlotLoop last = tensors.axes.back();
      tensors.axes.pop_back();
      return last;
    };
    Product product{{.input = context.input(0).raw_ptr(),
                     .channel_stride = stride_of(a, a.ndim - 1),
                     .results = tensors.origin,
                     .columns = take_axis_of(b)},
                    matrix_in(b)};
    const SlotLoop rows = take_axis_of(a);
    for (size_t axis = 0; axis < tensors.axes.size(); ++axis) {
      const SlotLoop& batch = tensors.axes[axis];
      const size_t from_last = tensors.axes.size() - 1 - axis;
      // Matrices that meet the same weights are just more rows.
      const bool keeps_zero_points =
          !is_integer() || batch.step[integer_epilogue()->weight_zero_slot()] == 0 || is_packed();
      if (batch_stride(b, from_last) == 0 && keeps_zero_points) {
        product.windows.add_axis(Slide::plain(batch.extent, batch_stride(a, from_last)), batch);
      } else {
        product.repeats.push_back({batch, batch_stride(a, from_last), batch_stride(b, from_last)});
      }
    }
    product.windows.add_axis(Slide::plain(rows.extent, a.ndim == 1 ? 0 : stride_of(a, a.ndim - 2)), rows);
    attach_weights(product, context, 0);
    multiply(product, context);
  }
};

}  // namespace

Packing matmul_packing(const TensorShape& weights) {
  const Weights matrix = matrix_in({weights, dtype::Float32()});
  const TileKernels& kernels = tile_kernels();
  return {.matrices =
              static_cast<int64_t>(weights.total_nr_elems()) / (matrix.channels.count * matrix.columns.count),
          .channels = matrix.channels.count,
          .columns = matrix.columns.count,
          .panel_width = kernels.panel_width(),
          .lanes = kernels.lanes};
}

std::unique_ptr<Kernel> make_matmul_kernel(const KernelRequest& request) {
  const auto* op = as<opr::MatMulOp>(request.op);
  return op ? std::make_unique<MatMulKernel>(*op, request) : nullptr;
}

}  // namespace inlay::cpu
