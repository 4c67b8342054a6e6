#include "inlay/opr/cache_write_op.h"
#include "kernels/copy.h"
#include "kernels/families.h"

namespace inlay::opencl {
namespace {

using opr::CacheWriteOp;

constexpr size_t kPosition = 3;

class CacheWriteKernel final : public ProgramKernel {
 public:
  CacheWriteKernel(Queue& queue, const KernelRequest& request)
      : ProgramKernel(queue),
        word_(word_of(request.outputs[0].dtype)),
        length_dtype_(request.inputs[CacheWriteOp::kLengths].dtype) {}

  void prepare(WeightCache& cache) override {
    ProgramKernel::prepare(cache);
    copier_.emplace(queue());
  }

  void run(KernelContext& context) const override {
    constexpr size_t kAxis = CacheWriteOp::kPositionAxis;
    const DeviceTensorND& output = context.output(0);
    const TensorLayout& rows = context.input(CacheWriteOp::kRows).layout();
    copier_.value().copy(output, context.input(CacheWriteOp::kCache));
    Axes axes = axes_of(output.layout());
    put_strides(axes, CacheWriteOp::kRows, rows);
    put_strides(axes, CacheWriteOp::kLengths, context.input(CacheWriteOp::kLengths).layout(),
                axes.size() - 1);
    axes[kAxis].steps[CacheWriteOp::kRows] = 0;
    axes[kAxis].steps[kPosition] = 1;
    const Walk walk(in_order_of_slot_0(axes));
    launch("write_cache")
        .tensor(output)
        .tensors(context.inputs.subspan(CacheWriteOp::kRows))
        .fault()
        .walk(walk)
        .number(output.shape().extent(kAxis))
        .number(rows.extent(kAxis))
        .number(stride_of(rows, kAxis))
        .over_items(walk.count());
  }

 private:
  Source source() const override {
    return Source(kPosition + 1)
        .define_tensor("result", word_)
        .define_tensor("rows", word_)
        .define_tensor("lengths", length_dtype_)
        .add(cl::cache_write);
  }

  DType word_;
  DType length_dtype_;
  std::optional<Copier> copier_;
};

}  // namespace

std::unique_ptr<Kernel> make_cache_write_kernel(Queue& queue, const KernelRequest& request) {
  return as<CacheWriteOp>(request.op) ? std::make_unique<CacheWriteKernel>(queue, request) : nullptr;
}

}  // namespace inlay::opencl
