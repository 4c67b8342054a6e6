#include "inlay/opr/pool_op.h"
#include "inlay/opr/tile_places.h"
#include "kernels/families.h"
#include "kernels/window.h"

namespace inlay::opencl {
namespace {

using opr::PoolOp;

class PoolKernel final : public ProgramKernel {
 public:
  PoolKernel(Queue& queue, PoolOp::Param param, DType dtype)
      : ProgramKernel(queue), param_(std::move(param)), dtype_(dtype) {}

  void run(KernelContext& context) const override {
    const TensorLayout& x = context.input(0).layout();
    Axes axes = axes_of(context.output(0).layout());
    for (size_t axis = 0; axis < opr::kLeadingAxes; ++axis) axes[axis].steps[kInput] = stride_of(x, axis);
    Slots origin{};
    Window window;
    std::array<int64_t, kWindowAxes> counted{1, 1, 1};
    for (size_t i = 0; i < param_.axes.size(); ++i) {
      const size_t axis = opr::kLeadingAxes + i;
      const size_t place = kWindowAxes - param_.axes.size() + i;
      const opr::WindowAxis own = opr::window_in(context, axis, param_.axes[i], param_.taps[i]);
      window.axes[place] = {param_.taps[i], x.extent(axis), own.dilation, stride_of(x, axis)};
      origin[kStart + place] = -own.pad_begin;
      axes[axis].steps[kStart + place] = own.stride;
      counted[place] = x.extent(axis) + own.pad_end;
    }
    const Walk walk(in_order_of_slot_0(axes), origin);
    Launch call = launch("pool");
    window.pass(call.tensor(context.output(0)).tensor(context.input(0)).walk(walk));
    call.numbers(counted).over_items(walk.count());
  }

 private:
  Source source() const override {
    return Source(kFirstOperand, opr::kLeadingAxes + kWindowAxes)
        .add(cl::window)
        .define_tensor("input", dtype_)
        .define_tensor("result", dtype_)
        .define("IS_MAX", param_.kind == PoolOp::Kind::kMax)
        .define("COUNTS_PADS", param_.kind == PoolOp::Kind::kAverageWithPads)
        .define("LOWEST", lowest_value(dtype_))
        .add(cl::pool);
  }

  PoolOp::Param param_;
  DType dtype_;
};

}  // namespace

std::unique_ptr<Kernel> make_pool_kernel(Queue& queue, const KernelRequest& request) {
  const auto* const op = as<PoolOp>(request.op);
  if (!op) return nullptr;
  const PoolOp::Param& param = op->param();
  const DType dtype = request.inputs[0].dtype;
  // The kernel looks at every tap, also at those in the padding.
  constexpr double kMostTaps = 1 << 24;
  double taps = 1;
  for (const int64_t count : param.taps) taps *= static_cast<double>(count);
  if (param.indices != PoolOp::Indices::kNone || param.quantization || !is_moderate(param.axes) ||
      taps > kMostTaps || (!dtype.is_float() && param.kind != PoolOp::Kind::kMax))
    return nullptr;
  return std::make_unique<PoolKernel>(queue, param, dtype);
}

}  // namespace inlay::opencl
