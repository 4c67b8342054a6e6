#include "inlay/core/dim_analysis.h"
#include "inlay/opr/matmul_op.h"
#include "kernels/families.h"
#include "kernels/product.h"

namespace inlay::opencl {
namespace {

// Along the batch axis that lies this far before the last one.
int64_t batch_stride(const TensorLayout& operand, size_t from_last) {
  return from_last + 2 < operand.ndim ? stride_of(operand, operand.ndim - 3 - from_last) : 0;
}

class MatMulKernel final : public ProductKernel {
 public:
  MatMulKernel(Queue& queue, const KernelRequest& request)
      : ProductKernel(queue, request, request.inputs[0].shape.back(), false) {}

  void run(KernelContext& context) const override {
    const TensorLayout& a = context.input(0).layout();
    const TensorLayout& b = weight_layout(context);
    Axes axes = result_axes(context);
    // A vector has no axis in the result.
    const auto take_axis = [&](const TensorLayout& operand, size_t slot, size_t from_end) {
      if (operand.ndim == 1) return Axis();
      Axis last = axes.back();
      axes.pop_back();
      last.steps[slot] = stride_of(operand, operand.ndim - from_end);
      return last;
    };
    Product product{.columns = take_axis(b, kWeights, 1),
                    .window = {.channels = a.extent(a.ndim - 1),
                               .input_step = stride_of(a, a.ndim - 1),
                               .weight_step = packing() ? 1 : stride_of(b, b.ndim == 1 ? 0 : b.ndim - 2)}};
    const Axis rows = take_axis(a, kInput, 2);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      Axis& batch = axes[axis];
      batch.steps[kInput] = batch_stride(a, axes.size() - 1 - axis);
      batch.steps[kWeights] = batch_stride(b, axes.size() - 1 - axis);
      // Matrices that meet the same weights are just more rows.
      (batch.steps[kWeights] == 0 && !varies_weight_zero(batch) ? product.rows : product.instances)
          .add(batch);
    }
    product.rows.add(rows);
    multiply(product, context);
  }
};

}  // namespace

std::optional<Packing> matmul_order(const KernelRequest& request) {
  if (!as<opr::MatMulOp>(request.op)) return std::nullopt;
  const TensorShape shape = evaluate_shape(request.inputs[1].shape);
  const int64_t channels = shape.extent(shape.ndim == 1 ? 0 : shape.ndim - 2);
  const int64_t columns = shape.ndim == 1 ? 1 : shape.extent(shape.ndim - 1);
  return Packing{.matrices = static_cast<int64_t>(shape.total_nr_elems()) / (channels * columns),
                 .channels = channels,
                 .columns = columns,
                 .panel_width = kPanelWidth};
}

std::unique_ptr<Kernel> make_matmul_kernel(Queue& queue, const KernelRequest& request) {
  const auto* const op = as<opr::MatMulOp>(request.op);
  if (!op || !ProductKernel::suits(*op, request)) return nullptr;
  const size_t rank = std::max(request.inputs[0].rank(), request.inputs[1].rank());
  return rank <= kProductAxes + 1 ? std::make_unique<MatMulKernel>(queue, request) : nullptr;
}

}  // namespace inlay::opencl
