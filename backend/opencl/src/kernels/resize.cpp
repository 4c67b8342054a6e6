#include <cmath>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/opr/resize_sampler.h"
#include "inlay/opr/tile_places.h"
#include "kernels/copy.h"
#include "kernels/families.h"

namespace inlay::opencl {
namespace {

using opr::Resize;
using opr::ResizeOp;

constexpr size_t kInput = 1;
constexpr size_t kPosition = 2;
constexpr size_t kMostResized = 3;
constexpr int kFractionBits = 40;
constexpr int64_t kOne = int64_t{1} << kFractionBits;
/// So that a position with its fraction fits 64 bits.
constexpr int64_t kMostExtent = int64_t{1} << 22;

/// `Sampler` in resize.cl. The defaults stand for no axis.
struct FixedSampler {
  cl_long first = 0;
  cl_long slope = 0;
  cl_long bias = 0;
  cl_int whole = 1;
  cl_int start = 0;
  cl_int count = 1;
  cl_int step = 0;
  cl_float sharpness = 0;
  cl_int unused = 0;
};

int64_t bias_for(Resize::Rounding rounding) {
  switch (rounding) {
    case Resize::Rounding::kHalfDown: return kOne / 2 - 1;
    case Resize::Rounding::kHalfUp: return kOne / 2;
    case Resize::Rounding::kCeil: return kOne - 1;
    default: return 0;
  }
}

FixedSampler in_fixed_point(const opr::ResizeSampler& sampler, const opr::Places& places,
                            const TensorLayout& input, size_t axis) {
  if (std::max(places.input.whole, places.output.whole) > kMostExtent)
    fail<Unsupported>("on an OpenCL device, a resized axis can have at most {} positions", kMostExtent);
  FixedSampler fixed{.slope = kOne,
                     .whole = static_cast<cl_int>(places.input.whole),
                     .start = static_cast<cl_int>(places.input.start),
                     .count = static_cast<cl_int>(input.extent(axis)),
                     .step = static_cast<cl_int>(stride_of(input, axis))};
  if (sampler.is_identity()) return fixed;
  const auto last = static_cast<double>(places.output.whole - 1);
  const double first = sampler.source_position(0);
  fixed.first = std::llround(first * kOne);
  fixed.slope = last == 0 ? 0 : std::llround((sampler.source_position(last) - first) / last * kOne);
  fixed.bias = bias_for(sampler.rounding());
  fixed.sharpness = static_cast<float>(sampler.sharpness());
  return fixed;
}

class ResizeKernel final : public ProgramKernel {
 public:
  ResizeKernel(Queue& queue, Resize::Param param, std::vector<ResizeOp::Axis> sampling,
               std::vector<size_t> resized, DType dtype)
      : ProgramKernel(queue),
        param_(std::move(param)),
        sampling_(std::move(sampling)),
        resized_(std::move(resized)),
        dtype_(dtype) {}

  void run(KernelContext& context) const override {
    const TensorLayout& x = context.input(0).layout();
    Axes axes = axes_of(context.output(0).layout());
    put_strides(axes, kInput, x);
    Slots origin{};
    std::array<FixedSampler, kMostResized> samplers;
    for (size_t i = 0; i < resized_.size(); ++i) {
      const size_t axis = resized_[i];
      const opr::Places places = opr::Places::on(context, axis);
      samplers[i] =
          in_fixed_point({param_, sampling_[axis], places.input.whole, places.output.whole}, places, x, axis);
      origin[kPosition + i] = places.output.start;
      axes[axis].steps[kInput] = 0;
      axes[axis].steps[kPosition + i] = 1;
    }
    const Walk walk(in_order_of_slot_0(axes), origin);
    launch("resize")
        .tensor(context.output(0))
        .tensor(context.input(0))
        .walk(walk)
        .value(samplers)
        .value(param_.cubic_coefficient)
        .over_items(walk.count());
  }

 private:
  Source source() const override {
    const bool is_nearest = param_.mode == Resize::Mode::NEAREST;
    return Source(kPosition + kMostResized)
        .define("FRACTION_BITS", kFractionBits)
        .define("REACH", is_nearest                            ? 0
                         : param_.mode == Resize::Mode::LINEAR ? 1
                                                               : 2)
        .define("EXCLUDES_OUTSIDE", param_.exclude_outside)
        .define_tensor("input", is_nearest ? word_of(dtype_) : dtype_)
        .define_tensor("result", is_nearest ? word_of(dtype_) : dtype_)
        .add(cl::resize);
  }

  Resize::Param param_;
  std::vector<ResizeOp::Axis> sampling_;
  std::vector<size_t> resized_;
  DType dtype_;
};

}  // namespace

std::unique_ptr<Kernel> make_resize_kernel(Queue& queue, const KernelRequest& request) {
  const auto* const op = as<ResizeOp>(request.op);
  if (!op || op->param().coordinates == Resize::Coordinates::kTfCropAndResize) return nullptr;
  const VarType& input = request.inputs[0];
  if (op->param().mode != Resize::Mode::NEAREST && !input.dtype.is_float()) return nullptr;
  std::vector<ResizeOp::Axis> sampling = op->sampling(request.inputs);
  std::vector<size_t> resized;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    const std::optional<ResizeOp::Scale>& scale = sampling[axis].scale;
    const Dim& after = request.outputs[0].shape[axis];
    if (scale ? scale->output == scale->input : input.shape[axis] == after) continue;
    for (const Dim& extent : {input.shape[axis], after}) {
      if (upper_bound({&extent, 1}, BoundMethod::kInterval).value_or(0) > kMostExtent) return nullptr;
    }
    resized.push_back(axis);
  }
  if (resized.size() > kMostResized) return nullptr;
  return std::make_unique<ResizeKernel>(queue, op->param(), std::move(sampling), std::move(resized),
                                        input.dtype);
}

}  // namespace inlay::opencl
