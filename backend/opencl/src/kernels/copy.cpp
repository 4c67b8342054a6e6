#include "kernels/copy.h"

#include <chrono>
#include <thread>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/region.h"
#include "inlay/opr/bit_cast_op.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/indexing_ops.h"
#include "inlay/opr/utility_ops.h"
#include "kernels/families.h"

namespace inlay::opencl {
namespace {

/// An operator whose work is some copies.
class CopyingKernel final : public Kernel {
 public:
  using Work = std::function<void(const Copier&, KernelContext&)>;

  CopyingKernel(Queue& queue, Work work) : queue_(queue), work_(std::move(work)) {}

  void prepare(WeightCache&) override { copier_.emplace(queue_); }
  void run(KernelContext& context) const override { work_(copier_.value(), context); }

 private:
  Queue& queue_;
  Work work_;
  std::optional<Copier> copier_;
};

void copy_whole(const Copier& copier, KernelContext& context) {
  copier.copy(context.output(0), context.input(0));
}

void concatenate(const Copier& copier, const KernelContext& context, size_t axis) {
  const DeviceTensorND& output = context.output(0);
  TensorLayout part = output.layout();
  ptrdiff_t offset = 0;
  for (const DeviceTensorND* input : context.inputs) {
    part[axis] = input->shape(axis);
    copier.copy(output.sub(part, offset), *input);
    offset += part.extent(axis) * part.stride[axis] * static_cast<ptrdiff_t>(part.dtype.size());
  }
}

void set_part(const Copier& copier, KernelContext& context, const opr::Selection& part) {
  copy_whole(copier, context);
  const DeviceTensorND& value = context.input(1);
  const TensorShape shape = evaluate_shape(part.shape, context.dims);
  copier.copy(apply_view(context.output(0), part.view, shape, value.dtype(), context.dims).value(),
              value.sub(value.layout().broadcast(shape)));
}

CopyingKernel::Work work_of(const KernelRequest& request) {
  if (as<CopyOp>(request.op) || as<opr::BitCastOp>(request.op)) return copy_whole;
  if (const auto* op = as<opr::ConcatOp>(request.op))
    return
        [axis = op->axis()](const Copier& copier, KernelContext& call) { concatenate(copier, call, axis); };
  if (const auto* op = as<opr::SetSubtensorOp>(request.op)) {
    return [part = op->region(request.inputs)](const Copier& copier, KernelContext& call) {
      set_part(copier, call, part);
    };
  }
  if (const auto* op = as<opr::SleepOp>(request.op)) {
    return
        [length = std::chrono::duration<double>(op->seconds())](const Copier& copier, KernelContext& call) {
          std::this_thread::sleep_for(length);
          copy_whole(copier, call);
        };
  }
  if (as<opr::MarkDynamicOp>(request.op)) {
    return [](const Copier& copier, KernelContext& call) {
      if (call.output(0).shape() != call.input(0).shape()) call.shape_alloc(0, call.input(0).shape());
      copy_whole(copier, call);
    };
  }
  // What a reused range held before must never show in a result.
  if (as<opr::AllocStorageOp>(request.op))
    return [](const Copier& copier, KernelContext& call) { copier.clear(call.output(0)); };
  return nullptr;
}

}  // namespace

DType word_of(DType dtype) {
  using enum DTypeEnum;
  return dtype.size() == 1 ? Uint8 : dtype.size() == 2 ? Uint16 : dtype.size() == 4 ? Uint32 : Uint64;
}

void Copier::copy(const DeviceTensorND& target, const DeviceTensorND& source) const {
  if (target.empty() || target.raw_ptr() == source.raw_ptr()) return;
  Walk written(axes_of(target.layout()));
  Walk read(axes_of(source.layout()));
  if (target.shape() == source.shape()) {
    Axes both = axes_of(target.layout());
    put_strides(both, 1, source.layout());
    written = read = {};
    for (const Axis& axis : in_order_of_slot_0(both)) {
      written.add({axis.extent, {axis.steps[0]}});
      read.add({axis.extent, {axis.steps[1]}});
    }
  }
  if (std::max(written.axes.size(), read.axes.size()) > kMostAxes) return copy_elements(target, source);
  const size_t size = target.dtype().size();
  Launch(compiled_, size == 1   ? "copy1"
                    : size == 2 ? "copy2"
                    : size == 4 ? "copy4"
                                : "copy8")
      .tensor(target)
      .tensor(source)
      .walk(written)
      .walk(read)
      .over_items(written.count());
}

void Copier::clear(const DeviceTensorND& target) const {
  const int64_t bytes = target.shape().extent(0);
  Launch(compiled_, "clear").tensor(target).number(bytes).over_items(bytes);
}

std::unique_ptr<Kernel> make_copy_kernel(Queue& queue, const KernelRequest& request) {
  CopyingKernel::Work work = work_of(request);
  return work ? std::make_unique<CopyingKernel>(queue, std::move(work)) : nullptr;
}

}  // namespace inlay::opencl
