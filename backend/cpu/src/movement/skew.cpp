#include <algorithm>

#include "families.h"
#include "indexing/walk.h"
#include "inlay/opr/skew_op.h"
#include "movement/strided_copy.h"

namespace inlay::cpu {
namespace {

class SkewKernel final : public Kernel {
 public:
  explicit SkewKernel(opr::SkewOp::Param param) : param_(std::move(param)) {}

  void run(KernelContext& context) const override {
    const DeviceTensorND& input = context.input(0);
    const DeviceTensorND& output = context.output(0);
    const size_t rows = output.shape().ndim - 2;
    const int64_t first_row = context.piece && context.piece->axis == rows ? context.piece->output.start : 0;
    // Further away nothing is read either, and sums with it cannot overflow.
    const int64_t first = std::clamp(param_.first.evaluate(context.dims), INT64_MIN / 4, INT64_MAX / 4);
    const auto size = static_cast<ptrdiff_t>(output.dtype().size());
    Walk::over({&input.layout(), &output.layout()}, 0, rows).for_each([&](const Offsets& at) {
      for (int64_t row = 0; row < output.layout().extent(rows); ++row) {
        shift_row(output.raw_ptr() + at[1] + row * output.layout().stride[rows] * size, output.layout(),
                  input.raw_ptr() + at[0] + row * input.layout().stride[rows] * size, input.layout(),
                  first + param_.slope * (first_row + row));
      }
    });
  }

 private:
  static void shift_row(std::byte* target, const TensorLayout& to, const std::byte* source,
                        const TensorLayout& from, int64_t shift) {
    static constexpr std::byte kZero[sizeof(int64_t)] = {};
    const size_t last = to.ndim - 1;
    const size_t size = to.dtype.size();
    const ptrdiff_t step = to.stride[last] * static_cast<ptrdiff_t>(size);
    const ptrdiff_t source_step = from.stride[last] * static_cast<ptrdiff_t>(size);
    const int64_t width = to.extent(last);
    const int64_t begin = std::clamp<int64_t>(-shift, 0, width);
    const int64_t end = std::clamp(from.extent(last) - shift, begin, width);
    copy_run(target, step, kZero, 0, begin, size);
    if (begin < end)
      copy_run(target + begin * step, step, source + (begin + shift) * source_step, source_step, end - begin,
               size);
    if (end < width) copy_run(target + end * step, step, kZero, 0, width - end, size);
  }

  opr::SkewOp::Param param_;
};

}  // namespace

std::unique_ptr<Kernel> make_skew_kernel(const KernelRequest& request) {
  const auto* const op = as<opr::SkewOp>(request.op);
  return op ? std::make_unique<SkewKernel>(op->param()) : nullptr;
}

}  // namespace inlay::cpu
