// Softmax computes in `T`: double for float64, else float. A row is written only after all of it has been
// read, so it may run in place.

#include <cmath>
#include <limits>

#include "families.h"
#include "inlay/opr/normalization_ops.h"
#include "rows/row_access.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

constexpr size_t kInput = 0;
constexpr size_t kOutput = 1;
constexpr int64_t kShortRow = 31;

template <class T>
class SoftmaxKernel final : public Kernel {
 public:
  SoftmaxKernel(const opr::SoftmaxOp& op, int threads)
      : axis_(op.axis()), is_log_(op.is_log()), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorView input = context.input(0);
    const TensorView output = context.output(0);
    const Walk rows = Walk::around({&input.layout, &output.layout}, axis_).in_memory_order(kInput);
    // Only the length decides, since the two ways sum in different orders.
    if (std::is_same_v<T, float> && input.layout.extent(axis_) <= kShortRow)
      return run_short_rows(input, output, rows);
    parallel_ranges(threads_, rows.count(), 4 * input.layout.extent(axis_), [&](int64_t first, int64_t last) {
      RowAccess<T> x(input, axis_, axis_ + 1);
      RowAccess<T> y(output, axis_, axis_ + 1);
      rows.for_each(first, last, [&](const Offsets& at) { run_row(x, y, at); });
    });
  }

 private:
  // Each lane of a vector takes one row.
  void run_short_rows(const TensorView& input, const TensorView& output, Walk rows) const {
    constexpr int64_t kRoom = 4096;
    const int64_t length = input.layout.extent(axis_);
    const Loop across = rows.take_innermost();
    const int64_t stride =
        std::min(kRoom / length / kMaxLanes, divide_up(across.extent, kMaxLanes)) * kMaxLanes;
    const Converter widen(input.layout.dtype, dtype::Float32());
    const Converter narrow(dtype::Float32(), output.layout.dtype);
    parallel_tiles(threads_, rows, across, stride, 4 * length, [&](const Offsets& at, int64_t width) {
      alignas(64) float block[kRoom];
      for (int64_t i = 0; i < length; ++i) std::fill(block + i * stride + width, block + (i + 1) * stride, 0);
      widen({input.data + at[kInput], byte_step(input.layout, axis_), across.step[kInput]},
            Plane::of(block, stride), length, width);
      softmax_of_columns(block, stride, length, is_log_);
      narrow(Plane::of(block, stride),
             {output.data + at[kOutput], byte_step(output.layout, axis_), across.step[kOutput]}, length,
             width);
    });
  }

  void run_row(RowAccess<T>& x, RowAccess<T>& y, const Offsets& at) const {
    T peak = -std::numeric_limits<T>::infinity();
    x.for_chunks([&](int64_t start, int64_t count) {
      peak = std::max(peak, math_.max(x.read(at[kInput], start), count));
    });

    alignas(64) T powers[RowAccess<T>::kChunk];
    const auto raise = [&](int64_t start, int64_t count) {
      return math_.exp(powers, x.read(at[kInput], start), peak, count);
    };
    double total = 0;
    x.for_chunks([&](int64_t start, int64_t count) { total += raise(start, count); });

    x.for_chunks([&](int64_t start, int64_t count) {
      y.write(at[kOutput], start, [&](T* out) {
        if (is_log_) {
          return math_.rescale(out, x.read(at[kInput], start), peak, 1, static_cast<T>(-std::log(total)),
                               count);
        }
        if (count < x.length()) raise(start, count);
        math_.rescale(out, powers, 0, static_cast<T>(1 / total), 0, count);
      });
    });
  }

  size_t axis_;
  bool is_log_;
  int threads_;
  const RowMath<T>& math_ = RowMath<T>::get();
};

}  // namespace

std::unique_ptr<Kernel> make_softmax_kernel(const KernelRequest& request) {
  const auto* op = as<opr::SoftmaxOp>(request.op);
  if (!op) return nullptr;
  if (request.outputs[0].dtype == dtype::Float64())
    return std::make_unique<SoftmaxKernel<double>>(*op, request.threads);
  return std::make_unique<SoftmaxKernel<float>>(*op, request.threads);
}

}  // namespace inlay::cpu
