#include <cmath>
#include <numeric>
#include <utility>

#include "families.h"
#include "inlay/core/elements.h"
#include "inlay/core/parallel.h"
#include "inlay/opr/pool_op.h"
#include "movement/element_runs.h"
#include "products/stencil.h"
#include "rows/fold.h"

namespace inlay::cpu {
namespace {

using opr::kLeadingAxes;
using opr::PoolOp;

constexpr size_t kIndicesSlot = 1;

// Any dtype and any window, and indices too.
class GenericPool {
 public:
  GenericPool(const Stencil& stencil, const PoolOp::Param& param)
      : stencil_(stencil),
        windows_(stencil.windows),
        slides_(as_span(windows_.slides)),
        dtype_(stencil.dtype),
        indices_(param.indices),
        quantization_(param.quantization) {}

  void run(int threads) const {
    constexpr int64_t kLeastWindowsForThreads = 1 << 14;
    const int64_t rows = count_positions(slides_);
    const bool is_small = rows * windows_.columns.extent < kLeastWindowsForThreads;
    parallel_for(is_small ? 1 : threads, rows, [&](int64_t row) {
      const Position position = position_at(slides_, row);
      const int64_t channels = windows_.columns.extent;
      const bool is_max = stencil_.reduction == Reduction::kMax;
      const int64_t step = is_max ? kChannelsAtOnce : 1;
      for (int64_t channel = 0; channel < channels; channel += step) {
        Addresses results = windows_.advanced(windows_.results, position);
        windows_.columns.advance(results, channel);
        if (!is_max) {
          find_mean(position, channel, results);
          continue;
        }
        visit_widest(dtype_, [&]<class T>() {
          find_max<T>(position, {channel, std::min(channel + step, channels)}, results);
        });
      }
    });
  }

 private:
  static constexpr int64_t kChannelsAtOnce = 64;

  const std::byte* element(ptrdiff_t offset, int64_t channel) const {
    return windows_.input +
           (offset + channel * windows_.channel_stride) * static_cast<ptrdiff_t>(dtype_.size());
  }

  void find_mean(const Position& position, int64_t channel, const Addresses& results) const {
    double sum = 0;
    for_each_tap(slides_, position.data(), [&](ptrdiff_t offset, int64_t) {
      sum += load_real(element(offset, channel), dtype_) - stencil_.zero_point;
    });
    const int64_t count = stencil_.count_divisor(position, {0, std::ssize(slides_)});
    const double mean = sum / static_cast<double>(std::max<int64_t>(count, 1));
    if (!quantization_) return store_real(results[0], dtype_, mean);
    store_real(results[0], quantization_->dtype,
               std::nearbyint(static_cast<float>(mean) / quantization_->scale) + quantization_->output_zero);
  }

  template <class T>
  void find_max(const Position& position, Interval channels, const Addresses& results) const {
    const int64_t count = channels.size();
    T best[kChannelsAtOnce];
    T values[kChannelsAtOnce];
    int64_t winners[kChannelsAtOnce];
    bool is_first = true;
    for_each_tap(slides_, position.data(), [&](ptrdiff_t offset, int64_t tap) {
      const int64_t index = index_in_plane(position, tap);
      load_run(is_first ? best : values, element(offset, channels.begin),
               windows_.channel_stride * static_cast<ptrdiff_t>(dtype_.size()), count, dtype_);
      if (std::exchange(is_first, false)) return static_cast<void>(std::fill_n(winners, count, index));
      for (int64_t i = 0; i < count; ++i) {
        const bool wins = beats(values[i], best[i]);
        best[i] = wins ? values[i] : best[i];
        winners[i] = wins ? index : winners[i];
      }
    });
    const auto& steps = windows_.columns.step;
    if (!is_first) store_run(results[0], steps[0], best, count, dtype_);
    for (int64_t i = 0; is_first && i < count; ++i)
      store_real(results[0] + i * steps[0], dtype_, lowest_finite(dtype_));
    if (indices_ == PoolOp::Indices::kNone) return;
    int64_t volume = 1;
    for (const Slide& slide : slides_.subspan(1)) volume *= slide.extent;
    const int64_t plane = position[0] * windows_.columns.extent + channels.begin;
    for (int64_t i = 0; i < count; ++i) winners[i] = is_first ? -1 : winners[i] + (plane + i) * volume;
    store_run(results[kIndicesSlot], steps[kIndicesSlot], winners, count, dtype::Int64());
  }

  int64_t index_in_plane(const Position& position, int64_t tap) const {
    int64_t row_major = 0;
    int64_t column_major = 0;
    int64_t volume = 1;
    for (size_t axis = slides_.size() - 1; axis > 0; --axis) {
      const Slide& slide = slides_[axis];
      const int64_t index = slide.start(position[axis]) + tap % slide.taps * slide.dilation;
      tap /= slide.taps;
      row_major += index * volume;
      column_major = column_major * slide.extent + index;
      volume *= slide.extent;
    }
    return indices_ == PoolOp::Indices::kRowMajor ? row_major : column_major;
  }

  const Stencil& stencil_;
  const Windows& windows_;
  std::span<const Slide> slides_;
  DType dtype_;
  PoolOp::Indices indices_;
  std::optional<PoolOp::Quantization> quantization_;
};

class PoolKernel final : public Kernel {
 public:
  PoolKernel(PoolOp::Param param, const KernelRequest& request)
      : param_(std::move(param)), result_(request.outputs[0].dtype), setup_{.threads = request.threads} {}

  void prepare(WeightCache&) override {
    if (result_ == dtype::Float32() || !Converter::serves(result_)) return;
    opr::Formula formula;
    formula.input(0, dtype::Float32());
    if (const std::optional<PoolOp::Quantization>& quantization = param_.quantization) {
      const uint8_t scale = formula.constant(quantization->scale);
      formula.quantize(0, scale, formula.constant(quantization->output_zero), result_);
    }
    setup_.epilogue = Epilogue(formula, false, {}, result_);
  }

  void run(KernelContext& context) const override {
    const TensorLayout& x = context.input(0).layout();
    const bool has_indices = param_.indices != PoolOp::Indices::kNone;
    SlottedTensors tensors(context.output(0));
    if (has_indices) tensors.put(kIndicesSlot, context.output(1));
    Windows windows = Windows::over_channels(context.input(0), tensors);
    Position pads_end{};
    for (size_t axis = 0; axis < param_.axes.size(); ++axis) {
      const SlotLoop& outputs = tensors.axes[kLeadingAxes + axis];
      const int64_t taps = param_.taps[axis];
      const opr::WindowAxis window = window_in(context, kLeadingAxes + axis, param_.axes[axis], taps);
      pads_end[windows.slides.size()] = window.pad_end;
      windows.add_axis(Slide::over(x, kLeadingAxes + axis, window, taps, outputs.extent), outputs);
    }
    const Stencil stencil{.reduction = param_.kind == PoolOp::Kind::kMax ? Reduction::kMax : Reduction::kMean,
                          .windows = windows,
                          .counted_pads = param_.kind == PoolOp::Kind::kAverageWithPads ? &pads_end : nullptr,
                          .dtype = x.dtype,
                          .zero_point = param_.quantization ? param_.quantization->input_zero : 0};
    const auto grow = [](int64_t lines, int64_t taps) {
      return std::min(lines * taps, Stencil::kMaxTaps + 1);
    };
    const int64_t lines = std::accumulate(param_.taps.begin(), param_.taps.end() - 1, int64_t{1}, grow);
    if (x.dtype == dtype::Float32() && !has_indices && lines <= Stencil::kMaxTaps)
      return run_stencil(stencil, setup_);
    const Slide& last = windows.slides.back();
    if (Converter::serves(x.dtype) && !has_indices &&
        fits_widened_stencil(lines, (last.taps - 1) * last.dilation + 1))
      return run_widened_stencil(stencil, setup_);
    if (Converter::serves(x.dtype) && x.dtype != dtype::Float32() && !has_indices)
      return run_large_pool(stencil, setup_);
    GenericPool(stencil, param_).run(setup_.threads);
  }

 private:
  PoolOp::Param param_;
  DType result_;
  FloatSetup setup_;
};

}  // namespace

std::unique_ptr<Kernel> make_pool_kernel(const KernelRequest& request) {
  const auto* op = as<PoolOp>(request.op);
  return op ? std::make_unique<PoolKernel>(op->param(), request) : nullptr;
}

}  // namespace inlay::cpu
