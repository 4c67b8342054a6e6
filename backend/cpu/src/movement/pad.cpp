// Padding copies the input into the middle of the output, then grows that region one axis at a time.

#include <algorithm>

#include "families.h"
#include "indexing/windows.h"
#include "inlay/opr/pad_op.h"
#include "movement/strided_copy.h"

namespace inlay::cpu {
namespace {

using Mode = opr::Padding::Mode;

class PadKernel final : public Kernel {
 public:
  PadKernel(Mode mode, Dims front, Dims back, int threads)
      : mode_(mode), front_(std::move(front)), back_(std::move(back)), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorView input = context.input(0);
    const TensorView output = context.output(0);
    if (!context.piece) return pad(output, input, context);
    // The tiled axis is written in runs: one for the positions that the input has, and one for each pad.
    const size_t axis = context.piece->axis.value();
    const auto [source, target] = Places::on(context, axis);
    for (int64_t done = 0, count = 1; done < output.layout.extent(axis); done += count) {
      const int64_t position = target.start + done - front_[axis].value();
      const bool is_inside = position >= 0 && position < source.whole;
      count = is_inside ? std::min(source.whole - position, output.layout.extent(axis) - done) : 1;
      const TensorView run = output.along(axis, done, count);
      if (!is_inside && mode_ == Mode::CONSTANT) {
        fill(run, context.input(1).raw_ptr());
      } else {
        pad(run, input.along(axis, repeated_position(position, source.whole) - source.start, count), context);
      }
    }
  }

 private:
  int64_t repeated_position(int64_t position, int64_t extent) const {
    if (mode_ != Mode::REFLECT || extent == 1) return std::clamp<int64_t>(position, 0, extent - 1);
    const int64_t phase = std::abs(position) % (2 * extent - 2);
    return std::min(phase, 2 * extent - 2 - phase);
  }

  // Pads all axes but the tiled one.
  void pad(const TensorView& output, TensorView kept, const KernelContext& context) const {
    std::byte* const value = context.input(1).raw_ptr();
    TensorView done = output;
    int64_t added[TensorShape::MAX_NDIM];
    for (size_t axis = 0; axis < front_.size(); ++axis) {
      const bool is_cut = context.piece && context.piece->axis == axis;
      const int64_t front = is_cut ? 0 : front_[axis].evaluate(context.dims);
      const int64_t back = is_cut ? 0 : back_[axis].evaluate(context.dims);
      const int64_t cut = std::max<int64_t>(-front, 0);
      const int64_t count = kept.layout.extent(axis) - cut + std::min<int64_t>(back, 0);
      if (count <= 0) return fill(output, value);
      added[axis] = std::max<int64_t>(front, 0);
      kept = kept.along(axis, cut, count);
      done = done.along(axis, added[axis], count);
    }
    copy_view(done, kept, threads_);

    for (size_t axis = 0; axis < front_.size(); ++axis) {
      const int64_t count = done.layout.extent(axis);
      const int64_t total = output.layout.extent(axis);
      done = done.along(axis, -added[axis], total);
      extend(done.along(axis, added[axis], total - added[axis]), axis, count, value);
      // Padding the front is the same as padding the back of the reversed axis.
      extend(done.along(axis, added[axis] + count - 1, added[axis] + count, -1), axis, count, value);
    }
  }

  void fill(const TensorView& part, std::byte* value) const {
    copy_view(part, {value, TensorLayout({}, part.layout.dtype).broadcast(part.layout)}, threads_);
  }

  // Writes all of `line` after the first `count` positions of `axis`, which hold the input.
  void extend(const TensorView& line, size_t axis, int64_t count, std::byte* value) const {
    const int64_t total = line.layout.extent(axis);
    if (total == count) return;
    const TensorView rest = line.along(axis, count, total - count);
    if (mode_ == Mode::CONSTANT) return fill(rest, value);
    if (mode_ == Mode::EDGE || count == 1) {
      return copy_view(rest, line.along(axis, count - 1, total - count, 0), threads_);
    }
    const int64_t period = mode_ == Mode::WRAP ? count : count - 1;
    for (int64_t start = count; start < total; start += period) {
      const int64_t length = std::min(period, total - start);
      const TensorView source =
          mode_ == Mode::WRAP ? line.along(axis, 0, length) : line.along(axis, start - 2, length, -1);
      copy_view(line.along(axis, start, length), source, threads_);
    }
  }

  Mode mode_;
  Dims front_;
  Dims back_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> make_pad_kernel(const KernelRequest& request) {
  const auto* pad = as<opr::PadOp>(request.op);
  if (!pad) return nullptr;
  auto [front, back] = opr::PadOp::amounts(request.inputs);
  return std::make_unique<PadKernel>(pad->mode(), std::move(front), std::move(back), request.threads);
}

}  // namespace inlay::cpu
