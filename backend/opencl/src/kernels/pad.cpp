#include "inlay/opr/pad_op.h"
#include "inlay/opr/tile_places.h"
#include "kernels/copy.h"
#include "kernels/families.h"

namespace inlay::opencl {
namespace {

using Mode = opr::Padding::Mode;

constexpr size_t kInput = 1;
constexpr size_t kPosition = 2;

class PadKernel final : public ProgramKernel {
 public:
  PadKernel(Queue& queue, Mode mode, const KernelRequest& request)
      : ProgramKernel(queue),
        mode_(mode),
        word_(word_of(request.outputs[0].dtype)),
        amounts_(opr::PadOp::amounts(request.inputs)) {
    // The kernel needs one such axis at least.
    for (size_t axis = 0; axis < amounts_.front.size(); ++axis) {
      const bool is_last_chance = padded_.empty() && axis + 1 == amounts_.front.size();
      if (amounts_.front[axis] != 0 || amounts_.back[axis] != 0 || is_last_chance) padded_.push_back(axis);
    }
  }

  void run(KernelContext& context) const override {
    const TensorLayout& x = context.input(0).layout();
    Axes axes = axes_of(context.output(0).layout());
    put_strides(axes, kInput, x);
    Slots origin{};
    boost::container::static_vector<int64_t, 3 * kMostAxes> numbers;
    for (size_t i = 0; i < padded_.size(); ++i) {
      const size_t axis = padded_[i];
      const auto [input, output] = opr::Places::on(context, axis);
      // A negative amount cuts the input before anything is repeated.
      const int64_t front = amounts_.front[axis].evaluate(context.dims);
      const int64_t cut = std::max<int64_t>(-front, 0);
      const int64_t count =
          input.whole - cut + std::min<int64_t>(amounts_.back[axis].evaluate(context.dims), 0);
      const bool keeps_some = count > 0;
      origin[kPosition + i] = keeps_some ? output.start - front - cut : 0;
      axes[axis].steps[kInput] = 0;
      axes[axis].steps[kPosition + i] = 1;
      numbers.insert(numbers.end(),
                     {keeps_some ? count : 0, keeps_some ? cut - input.start : 0, stride_of(x, axis)});
    }
    const Walk walk(in_order_of_slot_0(axes), origin);
    launch("pad")
        .tensor(context.output(0))
        .tensors(context.inputs.first(2))
        .walk(walk)
        .numbers({numbers.data(), numbers.size()})
        .over_items(walk.count());
  }

 private:
  Source source() const override {
    return Source(kPosition + padded_.size())
        .define("PADDED", std::ssize(padded_))
        .define("FILLS", mode_ == Mode::CONSTANT)
        .define("WRAPS", mode_ == Mode::WRAP)
        .define("REFLECTS", mode_ == Mode::REFLECT)
        .define_tensor("result", word_)
        .define_tensor("input", word_)
        .define_tensor("value", word_)
        .add(cl::pad);
  }

  Mode mode_;
  DType word_;
  opr::PadOp::Amounts amounts_;
  std::vector<size_t> padded_;
};

}  // namespace

std::unique_ptr<Kernel> make_pad_kernel(Queue& queue, const KernelRequest& request) {
  const auto* const op = as<opr::PadOp>(request.op);
  const size_t rank = op ? request.inputs[0].rank() : 0;
  return rank > 0 && rank <= kMostAxes ? std::make_unique<PadKernel>(queue, op->mode(), request) : nullptr;
}

}  // namespace inlay::opencl
