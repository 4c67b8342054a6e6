// Kernels that rescale rows by their statistics, or only find those.

#include "inlay/opr/normalization_ops.h"
#include "kernels/families.h"
#include "kernels/rows.h"

namespace inlay::opencl {
namespace {

/// The output's axes, with the steps of these inputs in the slots that follow the result's.
Axes joint_axes(const KernelContext& context) {
  Axes axes = axes_of(context.output(0).layout());
  for (size_t i = 0; i < context.inputs.size(); ++i)
    put_strides(axes, kRowInput + i, context.input(i).layout());
  return axes;
}

class SoftmaxKernel final : public ProgramKernel {
 public:
  SoftmaxKernel(Queue& queue, const opr::SoftmaxOp& op, DType dtype)
      : ProgramKernel(queue), axis_(op.axis()), is_log_(op.is_log()), dtype_(dtype) {}

  void run(KernelContext& context) const override {
    const Rows rows(joint_axes(context), AxisSet().set(axis_));
    Launch call = launch("softmax");
    rows.pass(call, context).over_groups(rows.all.count());
  }

 private:
  Source source() const override {
    return row_source(dtype_, dtype_).define("IS_LOG", is_log_).add(cl::softmax);
  }

  size_t axis_;
  bool is_log_;
  DType dtype_;
};

class NormalizeKernel final : public ProgramKernel {
 public:
  NormalizeKernel(Queue& queue, const opr::NormalizeOp& op, const KernelRequest& request)
      : ProgramKernel(queue),
        param_(op.param()),
        input_(request.inputs[0].dtype),
        scale_(request.inputs[1].dtype),
        bias_(request.inputs[2].dtype),
        result_(request.outputs[0].dtype) {}

  void run(KernelContext& context) const override {
    const Rows rows(joint_axes(context), axes_from(param_.axis));
    Launch call = launch("standardize");
    rows.pass(call, context)
        .tensors(context.inputs.subspan(1))
        .value(param_.epsilon)
        .over_groups(rows.all.count());
  }

 private:
  Source source() const override {
    return row_source(input_, result_, kRowBias + 1)
        .define_tensor("scale", scale_)
        .define_tensor("bias", bias_)
        .define("CENTERS", param_.centers)
        .add(cl::normalize);
  }

  opr::NormalizeOp::Param param_;
  DType input_;
  DType scale_;
  DType bias_;
  DType result_;
};

class MomentsKernel final : public ProgramKernel {
 public:
  MomentsKernel(Queue& queue, size_t axis, DType dtype) : ProgramKernel(queue), axis_(axis), dtype_(dtype) {}

  void run(KernelContext& context) const override {
    const TensorLayout& result = context.output(0).layout();
    const Rows rows = Rows::reduced(context.input(0).layout(), result, axes_from(axis_), false);
    Launch call = launch("moments");
    rows.pass(call, context).number(result.stride[axis_]).over_groups(rows.all.count());
  }

 private:
  Source source() const override { return row_source(dtype_, dtype::Float32()).add(cl::moments); }

  size_t axis_;
  DType dtype_;
};

}  // namespace

std::unique_ptr<Kernel> make_normalization_kernel(Queue& queue, const KernelRequest& request) {
  if (const auto* op = as<opr::SoftmaxOp>(request.op))
    return std::make_unique<SoftmaxKernel>(queue, *op, request.inputs[0].dtype);
  if (const auto* op = as<opr::NormalizeOp>(request.op))
    return std::make_unique<NormalizeKernel>(queue, *op, request);
  if (const auto* op = as<opr::MomentsOp>(request.op))
    return std::make_unique<MomentsKernel>(queue, op->axis(), request.inputs[0].dtype);
  return nullptr;
}

}  // namespace inlay::opencl
