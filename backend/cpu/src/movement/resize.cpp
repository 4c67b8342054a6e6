// Resize works out the taps of one position on the resized axes, and applies them to a run along one of
// the other axes, which in an image is its channels. It keeps no table and no half-resized tensor.

#include <array>
#include <cmath>
#include <cstdlib>

#include "families.h"
#include "indexing/walk.h"
#include "indexing/windows.h"
#include "movement/element_runs.h"
#include "movement/sampler.h"
#include "rows/long_sums.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

using opr::Resize;
using opr::ResizeOp;

constexpr size_t kInput = 0;
constexpr size_t kOutput = 1;
constexpr int64_t kTile = 1024;

// A position on the resized axes, which moves through them in row-major order.
class Cursor {
 public:
  struct Axis {
    Sampler sampler;
    Loop loop;
    Places places;
    int64_t index = 0;
    Taps taps;

    ptrdiff_t input_offset(int64_t position) const {
      return (position - places.input.start) * loop.step[kInput];
    }
  };

  void add(const Sampler& sampler, const Loop& loop, const Places& places) {
    axes_[rank_++] = {sampler, loop, places};
  }
  std::span<const Axis> axes() const { return {axes_.data(), rank_}; }

  int64_t count() const {
    int64_t count = 1;
    for (const Axis& axis : axes()) count *= axis.loop.extent;
    return count;
  }

  void seek(int64_t position) {
    for (size_t i = rank_; i-- > 0; position /= axes_[i].loop.extent)
      move(axes_[i], position % axes_[i].loop.extent);
  }

  void advance() {
    for (size_t i = rank_; i-- > 0;) {
      const bool wraps = axes_[i].index + 1 == axes_[i].loop.extent;
      move(axes_[i], wraps ? 0 : axes_[i].index + 1);
      if (!wraps) return;
    }
  }

 private:
  static void move(Axis& axis, int64_t index) {
    axis.index = index;
    axis.taps = axis.sampler.taps(axis.places.output.start + index);
  }

  std::array<Axis, TensorShape::MAX_NDIM> axes_;
  size_t rank_ = 0;
};

// It interpolates in `T`: float for float32 and float16, unless the sums are long, and else double.
template <class T>
class ResizeKernel final : public Kernel {
 public:
  ResizeKernel(const ResizeOp& op, const KernelRequest& request)
      : param_(op.param()),
        sampling_(op.sampling(request.inputs)),
        dtype_(request.outputs[0].dtype),
        threads_(request.threads) {
    store_real(extrapolated_, dtype_, param_.extrapolation_value);
  }

  void run(KernelContext& context) const override {
    const TensorView input = context.input(0);
    const TensorView output = context.output(0);
    Cursor start;
    Walk others;
    for (size_t axis = 0; axis < sampling_.size(); ++axis) {
      const Loop loop{output.layout.extent(axis),
                      {byte_step(input.layout, axis), byte_step(output.layout, axis)}};
      const Places places = Places::on(context, axis);
      const Sampler sampler(param_, sampling_[axis], places.input.whole, places.output.whole);
      sampler.is_identity() ? others.add(loop) : start.add(sampler, loop, places);
    }
    if (start.axes().empty()) return copy_view(output, input, threads_);
    const int64_t cost = others.count() * (param_.mode == Resize::Mode::NEAREST ? 1 : 4) + 32;
    others = others.in_memory_order(kOutput);
    const Loop run = others.take_innermost();
    // A run across planes is cut short, so that the cache holds a line of each until it is full.
    const int64_t tile = std::abs(run.step[kOutput]) == static_cast<ptrdiff_t>(dtype_.size()) ? kTile : 8;

    parallel_ranges(threads_, start.count(), cost, [&](int64_t first, int64_t last) {
      Cursor cursor = start;
      parallel_tiles(1, others, run, tile, 1, [&](const Offsets& at, int64_t length) {
        cursor.seek(first);
        for (int64_t position = first; position < last; ++position, cursor.advance()) {
          sample(output.data + at[kOutput], input.data + at[kInput], cursor.axes(), {length, run.step});
        }
      });
    });
  }

 private:
  using Axes = std::span<const Cursor::Axis>;

  void sample(std::byte* target, const std::byte* source, Axes axes, const Loop& run) const {
    bool is_outside = false;
    for (const Cursor::Axis& axis : axes) {
      target += axis.index * axis.loop.step[kOutput];
      is_outside |= axis.taps.is_outside;
    }
    if (is_outside) return copy_run(target, run.step[kOutput], extrapolated_, 0, run.extent, dtype_.size());
    if (param_.mode == Resize::Mode::NEAREST) {
      for (const Cursor::Axis& axis : axes) source += axis.input_offset(axis.taps.first);
      return copy_run(target, run.step[kOutput], source, run.step[kInput], run.extent, dtype_.size());
    }
    alignas(64) T totals[kTile];
    alignas(64) T scratch[kTile];
    std::fill_n(totals, run.extent, 0);
    accumulate(totals, scratch, source, 1, axes, run);
    if (!dtype_.is_float())
      std::transform(totals, totals + run.extent, totals, [](T x) { return std::nearbyint(x); });
    store_run(target, run.step[kOutput], totals, run.extent, dtype_);
  }

  // Adds the run at every combination of the axes' taps.
  void accumulate(T* totals, T* scratch, const std::byte* source, double weight, Axes axes,
                  const Loop& run) const {
    const auto& [sampler, loop, places, index, taps] = axes.front();
    const bool is_direct = is_array_of<T>(dtype_, run.step[kInput]);
    for (int64_t position = taps.first; position <= taps.last; ++position) {
      const double share = weight * sampler.weight(taps, position);
      // An infinite neighbour that has no weight must not make the result NaN.
      if (share == 0) continue;
      const std::byte* tap = source + axes.front().input_offset(sampler.clamp(position));
      if (axes.size() > 1) {
        accumulate(totals, scratch, tap, share, axes.subspan(1), run);
        continue;
      }
      if (!is_direct) load_run(scratch, tap, run.step[kInput], run.extent, dtype_);
      math_.add_weighted(totals, is_direct ? reinterpret_cast<const T*>(tap) : scratch, static_cast<T>(share),
                         run.extent);
    }
  }

  Resize::Param param_;
  std::vector<ResizeOp::Axis> sampling_;
  DType dtype_;
  int threads_;
  alignas(8) std::byte extrapolated_[8] = {};
  const RowMath<T>& math_ = RowMath<T>::get();
};

// With antialiasing, the filter widens as the image shrinks.
bool has_long_sums(const ResizeOp& op, const KernelRequest& request) {
  double taps = 1;
  for (size_t axis = 0; op.param().antialias && axis < request.inputs[0].rank(); ++axis) {
    const Dim& before = request.inputs[0].shape[axis];
    const Dim& after = request.outputs[0].shape[axis];
    if (before == after) continue;
    if (!before.is_constant() || !after.is_constant()) return true;
    taps *= 4 * std::max(static_cast<double>(before.value()) /
                             static_cast<double>(std::max<int64_t>(after.value(), 1)),
                         1.0);
  }
  return taps > kSectionTerms;
}

}  // namespace

std::unique_ptr<Kernel> make_resize_kernel(const KernelRequest& request) {
  const auto* resize = as<ResizeOp>(request.op);
  if (!resize) return nullptr;
  const DType dtype = request.outputs[0].dtype;
  if (dtype.is_float() && dtype.size() <= 4 && !has_long_sums(*resize, request))
    return std::make_unique<ResizeKernel<float>>(*resize, request);
  return std::make_unique<ResizeKernel<double>>(*resize, request);
}

}  // namespace inlay::cpu
