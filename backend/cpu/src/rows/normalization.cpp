// Kernels that rescale rows by their statistics. They compute in `T`: double for float64, else float.
// A row is written only after all of it has been read, so they may run in place.

#include <cmath>

#include "families.h"
#include "inlay/opr/lrn_op.h"
#include "inlay/opr/normalization_ops.h"
#include "rows/moments.h"
#include "rows/row_access.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

constexpr size_t kInput = 0;
constexpr size_t kOutput = 1;
constexpr size_t kScale = 2;
constexpr size_t kBias = 3;

template <class T>
class NormalizeKernel final : public Kernel {
 public:
  NormalizeKernel(const opr::NormalizeOp& op, int threads) : param_(op.param()), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorView input = context.input(0);
    const TensorView output = context.output(0);
    const TensorView scale(context.input(1).raw_ptr(), context.input(1).layout().broadcast(input.layout));
    const TensorView bias(context.input(2).raw_ptr(), context.input(2).layout().broadcast(input.layout));
    const Walk rows =
        Walk::over({&input.layout, &output.layout, &scale.layout, &bias.layout}, 0, param_.axis);
    const Walk row = Walk::over({&input.layout, &output.layout, &scale.layout, &bias.layout}, param_.axis,
                                input.layout.ndim);
    const Loop along = row.innermost();
    const bool has_one_scale = row.depth() <= 1 && along.step[kScale] == 0 && along.step[kBias] == 0;
    if (const Walk sorted = rows.in_memory_order(kInput);
        has_one_scale && lie_side_by_side(sorted.innermost(), input))
      return run_columns({input, output, scale, bias}, sorted, along);
    parallel_ranges(threads_, rows.count(), 2 * row.count(), [&](int64_t first, int64_t last) {
      const auto access = [&](const TensorView& tensor) {
        return RowAccess<T>(tensor, param_.axis, input.layout.ndim);
      };
      RowAccess<T> x = access(input);
      RowAccess<T> y = access(output);
      RowAccess<T> scales = access(scale);
      RowAccess<T> biases = access(bias);
      rows.for_each(first, last, [&](const Offsets& at) {
        const T center = param_.centers ? mean(x, at[kInput]) : 0;
        const T factor = inverse_deviation(x, at[kInput], center);
        x.for_chunks([&](int64_t start, int64_t count) {
          y.write(at[kOutput], start, [&](T* out) {
            if (has_one_scale) {
              return math_.normalize_evenly(out, x.read(at[kInput], start), center, factor,
                                            element(scale, at[kScale]), element(bias, at[kBias]), count);
            }
            math_.normalize(out, x.read(at[kInput], start), center, factor, scales.read(at[kScale], start),
                            biases.read(at[kBias], start), count);
          });
        });
      });
    });
  }

 private:
  // As the channels of a channels-last image do.
  static bool lie_side_by_side(const Loop& rows, const TensorView& input) {
    constexpr int64_t kLeastRows = 8;
    return rows.extent >= kLeastRows && is_array_of<T>(input.layout.dtype, rows.step[kInput]) &&
           rows.step[kOutput] == sizeof(T);
  }

  static T element(const TensorView& tensor, ptrdiff_t offset) {
    return static_cast<T>(load_real(tensor.data + offset, tensor.layout.dtype));
  }

  // Each lane of a vector takes one row, and gives it the bits that it would have by itself.
  void run_columns(const std::array<TensorView, kFewTensors>& tensors, Walk rows, const Loop& along) const {
    using Columns = typename RowMath<T>::Columns;
    const Loop across = rows.take_innermost();
    const int64_t tile =
        std::min(divide_up(across.extent, threads_ * kMaxLanes) * kMaxLanes, Columns::kMostWidth);
    parallel_tiles(threads_, rows, across, tile, 2 * along.extent, [&](const Offsets& at, int64_t width) {
      const auto chunk = [&](int64_t start, int64_t most) {
        return Columns{tensors[kInput].data + at[kInput] + start * along.step[kInput], along.step[kInput],
                       std::min(most, along.extent - start), width};
      };
      constexpr int64_t kChunk = RowAccess<T>::kChunk;
      typename RowMath<T>::Terms terms{};
      double totals[Columns::kMostWidth] = {};
      for (int64_t start = 0; param_.centers && start < along.extent; start += kChunk)
        math_.add_sums(totals, chunk(start, kChunk));
      for (int64_t i = 0; i < width; ++i)
        terms.centers[i] = static_cast<T>(std::exchange(totals[i], 0) / static_cast<double>(along.extent));
      for (int64_t start = 0; start < along.extent; start += kChunk)
        math_.add_square_sums(totals, chunk(start, kChunk), terms);
      for (int64_t i = 0; i < width; ++i) {
        terms.factors[i] = factor_for(totals[i], along.extent);
        terms.scales[i] = element(tensors[kScale], at[kScale] + i * across.step[kScale]);
        terms.biases[i] = element(tensors[kBias], at[kBias] + i * across.step[kBias]);
      }
      math_.normalize_columns(tensors[kOutput].data + at[kOutput], along.step[kOutput],
                              chunk(0, along.extent), terms);
    });
  }

  T factor_for(double square_sum, int64_t length) const {
    return static_cast<T>(1 / std::sqrt(square_sum / static_cast<double>(length) + param_.epsilon));
  }

  T mean(RowAccess<T>& x, ptrdiff_t row) const {
    double total = 0;
    x.for_chunks([&](int64_t start, int64_t count) { total += math_.sum(x.read(row, start), count); });
    return static_cast<T>(total / static_cast<double>(x.length()));
  }

  T inverse_deviation(RowAccess<T>& x, ptrdiff_t row, T center) const {
    double total = 0;
    x.for_chunks(
        [&](int64_t start, int64_t count) { total += math_.square_sum(x.read(row, start), center, count); });
    return factor_for(total, x.length());
  }

  opr::NormalizeOp::Param param_;
  int threads_;
  const RowMath<T>& math_ = RowMath<T>::get();
};

class MomentsKernel final : public Kernel {
 public:
  MomentsKernel(const opr::MomentsOp& op, int threads) : axis_(op.axis()), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorView input = context.input(0);
    const TensorView output = context.output(0);
    const Walk rows = Walk::over({&input.layout, &output.layout}, 0, axis_);
    const int64_t length = static_cast<int64_t>(input.layout.total_nr_elems()) / rows.count();
    const auto store = [&](const Moments& moments, const Offsets& at) {
      moments.store(reinterpret_cast<float*>(output.data + at[kOutput]), output.layout.stride[axis_]);
    };
    if (length == 0) return rows.for_each([&](const Offsets& at) { store({}, at); });
    parallel_ranges(threads_, rows.count(), 2 * length, [&](int64_t first, int64_t last) {
      RowAccess<float> x(input, axis_, input.layout.ndim);
      rows.for_each(first, last, [&](const Offsets& at) {
        Moments moments;
        x.for_chunks([&](int64_t start, int64_t count) {
          const Moments chunk = moments_of(x.read(at[kInput], start), count);
          const double share = static_cast<double>(count) / static_cast<double>(start + count);
          moments = start == 0 ? chunk : moments.joined(chunk, share);
        });
        store(moments, at);
      });
    });
  }

 private:
  // The deviations from a rounded mean are small, and their own mean tells what that rounding took.
  Moments moments_of(const float* x, int64_t count) const {
    const auto size = static_cast<double>(count);
    const auto center = static_cast<float>(math_.sum(x, count) / size);
    alignas(64) float deviations[RowAccess<float>::kChunk];
    math_.rescale(deviations, x, center, 1, 0, count);
    const double rest = math_.sum(deviations, count) / size;
    return {center + rest, math_.square_sum(deviations, static_cast<float>(rest), count) / size};
  }

  size_t axis_;
  int threads_;
  const RowMath<float>& math_ = RowMath<float>::get();
};

template <class T>
class LrnKernel final : public Kernel {
 public:
  LrnKernel(const opr::LrnOp& op, int threads) : param_(op.param()), threads_(threads) {}

  void run(KernelContext& context) const override {
    const TensorView input = context.input(0);
    const TensorView output = context.output(0);
    const DType dtype = input.layout.dtype;
    const int64_t channels = input.layout.extent(1);
    const ptrdiff_t input_step = byte_step(input.layout, 1);
    const ptrdiff_t output_step = byte_step(output.layout, 1);
    const Walk pixels = Walk::around({&input.layout, &output.layout}, 1).in_memory_order(kOutput);
    parallel_for_each(threads_, pixels, 16 * channels, [&](const Offsets& at) {
      for (int64_t start = 0; start < channels; start += kTile) {
        const int64_t count = std::min(kTile, channels - start);
        double squares[kTile];
        T values[kTile];
        sum_squares(squares, input.data + at[kInput], input.layout, start, count);
        load_run(values, input.data + at[kInput] + start * input_step, input_step, count, dtype);
        for (int64_t i = 0; i < count; ++i) values[i] /= divisor(static_cast<T>(squares[i]));
        store_run(output.data + at[kOutput] + start * output_step, output_step, values, count, dtype);
      }
    });
  }

 private:
  static constexpr int64_t kTile = 256;

  // For each of the channels [start, start + count) of one pixel, over its neighbours.
  void sum_squares(double* totals, const std::byte* pixel, const TensorLayout& layout, int64_t start,
                   int64_t count) const {
    const int64_t channels = layout.extent(1);
    const ptrdiff_t step = byte_step(layout, 1);
    std::fill_n(totals, count, 0);
    T values[kTile];
    for (int64_t shift = -std::min((param_.size - 1) / 2, channels);
         shift <= std::min(param_.size / 2, channels); ++shift) {
      const int64_t first = std::max(start, -shift);
      const int64_t inside = std::min(start + count, channels - shift) - first;
      if (inside <= 0) continue;
      load_run(values, pixel + (first + shift) * step, step, inside, layout.dtype);
      for (int64_t i = 0; i < inside; ++i) totals[first - start + i] += values[i] * values[i];
    }
  }

  T divisor(T squares) const {
    const T base = param_.bias + param_.alpha / static_cast<T>(param_.size) * squares;
    // Nearly all networks use this exponent, and two roots cost far less than a power.
    return param_.beta == 0.75F ? std::sqrt(base * std::sqrt(base))
                                : std::pow(base, static_cast<T>(param_.beta));
  }

  opr::LRN::Param param_;
  int threads_;
};

template <template <class> class Typed, class Op>
std::unique_ptr<Kernel> make_typed(const Op& op, const KernelRequest& request) {
  if (request.outputs[0].dtype == dtype::Float64())
    return std::make_unique<Typed<double>>(op, request.threads);
  return std::make_unique<Typed<float>>(op, request.threads);
}

}  // namespace

std::unique_ptr<Kernel> make_normalization_kernel(const KernelRequest& request) {
  if (const auto* op = as<opr::NormalizeOp>(request.op)) return make_typed<NormalizeKernel>(*op, request);
  if (const auto* op = as<opr::MomentsOp>(request.op))
    return std::make_unique<MomentsKernel>(*op, request.threads);
  if (const auto* op = as<opr::LrnOp>(request.op)) return make_typed<LrnKernel>(*op, request);
  return nullptr;
}

}  // namespace inlay::cpu
