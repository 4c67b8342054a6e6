// Kernels that copy whole tensors into their output or parts of it.

#include "families.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/region.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/indexing_ops.h"
#include "movement/strided_copy.h"

namespace inlay::cpu {
namespace {

class CopyKernel final : public Kernel {
 public:
  explicit CopyKernel(int threads) : threads_(threads) {}
  void run(KernelContext& context) const override {
    copy_view(context.output(0), context.input(0), threads_);
  }

 private:
  int threads_;
};

class ConcatKernel final : public Kernel {
 public:
  ConcatKernel(size_t axis, int threads) : axis_(axis), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorView output = context.output(0);
    int64_t start = 0;
    for (const DeviceTensorND* input : context.inputs) {
      const int64_t extent = input->shape().extent(axis_);
      copy_view(output.along(axis_, start, extent), *input, threads_);
      start += extent;
    }
  }

 private:
  size_t axis_;
  int threads_;
};

class SetSubtensorKernel final : public Kernel {
 public:
  SetSubtensorKernel(opr::Selection part, int threads)
      : view_(std::move(part.view)), shape_(std::move(part.shape)), threads_(threads) {}

  void run(KernelContext& context) const override {
    const DeviceTensorND& output = context.output(0);
    const DeviceTensorND& value = context.input(1);
    copy_view(output, context.input(0), threads_);
    const TensorShape shape = evaluate_shape(shape_, context.dims);
    copy_view(*apply_view(output, view_, shape, output.dtype(), context.dims),
              {value.raw_ptr(), value.layout().broadcast(shape)}, threads_);
  }

 private:
  View view_;
  Dims shape_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_copy_kernel(const KernelRequest& request) {
  if (as<CopyOp>(request.op)) return std::make_unique<CopyKernel>(request.threads);
  if (const auto* concat = as<opr::ConcatOp>(request.op)) {
    return std::make_unique<ConcatKernel>(concat->axis(), request.threads);
  }
  if (const auto* set = as<opr::SetSubtensorOp>(request.op)) {
    return std::make_unique<SetSubtensorKernel>(set->region(request.inputs), request.threads);
  }
  return nullptr;
}

}  // namespace inlay::cpu
