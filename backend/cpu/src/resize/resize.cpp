// Resize makes a line at a time, which runs along the last resized axis. It first blends the input's lines by
// their taps on the other resized axes, and then interpolates along the blend by a table. Vectors run along
// the line, or across it where an axis such as the channels is finer in memory. It keeps no half-resized
// tensor.

#include <cmath>
#include <cstdlib>
#include <ranges>

#include "families.h"
#include "movement/element_runs.h"
#include "movement/transpose.h"
#include "resize/cursor.h"
#include "resize/interpolation.h"
#include "rows/long_sums.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

using opr::Resize;
using opr::ResizeOp;

constexpr size_t kInput = Cursor::kInput;
constexpr size_t kOutput = Cursor::kOutput;

/// What the lines of one run have in common.
struct Lines {
  Cursor::Axis along;
  /// Of extent 1 unless vectors run across the lines.
  Loop across;
  DType dtype;
  bool is_nearest;
  const std::byte* extrapolated;
};

/// Makes stretches of lines. It interpolates in `T`.
template <class T>
class LineMaker {
 public:
  explicit LineMaker(const Lines& lines)
      : lines_(lines),
        along_(lines.along),
        width_(lines.across.extent == 1
                   ? 1
                   : std::min(divide_up(lines.across.extent, kMaxLanes) * kMaxLanes, kMostWidth)),
        rows_(lines.is_nearest ? kRoom : kRoom / width_) {}

  /// Turns to the first of these positions along the lines and as many more as fit, and gives their end.
  int64_t begin_stretch(Interval positions) {
    const int64_t start = along_.places.output.start;
    if (const int64_t count = count_repeats({start + positions.begin, start + positions.end}); count > 0) {
      table_.fill(along_.sampler, {start + positions.begin, start + positions.begin + 1}, 1);
      table_.positions.end = table_.positions.begin + count;
      return positions.begin + count;
    }
    table_.fill(along_.sampler,
                {start + positions.begin, start + std::min(positions.end, positions.begin + rows_)},
                rows_ - 1);
    doubles_ = lines_.dtype.size() == 4 && along_.loop.step[kOutput] == 4 && table_.positions.size() % 2 == 0;
    for (int64_t i = 0; lines_.is_nearest && !table_.has_outside && i < table_.positions.size(); ++i) {
      offsets_[i] = nearest_offset(i);
      doubles_ &= offsets_[i] == offsets_[0] + i / 2 * 4;
    }
    return table_.positions.end - start;
  }

  /// The addresses are at index 0 of all resized axes. If `repeats`, the line before is made, and has the
  /// same taps.
  void make(std::byte* target, const std::byte* source, std::span<const Cursor::Axis> outer, bool repeats) {
    target += (table_.positions.begin - along_.places.output.start) * along_.loop.step[kOutput];
    bool is_outside = false;
    for (const Cursor::Axis& axis : outer) {
      target += axis.index * axis.loop.step[kOutput];
      is_outside |= axis.taps.is_outside;
    }
    if (repeats && width_ == 1) {
      const ptrdiff_t step = along_.loop.step[kOutput];
      return copy_run(target, step, target - outer.back().loop.step[kOutput], step, table_.positions.size(),
                      lines_.dtype.size());
    }
    if (!is_outside) lines_.is_nearest ? pick(target, source, outer) : interpolate(target, source, outer);
    for (int64_t i = 0; (is_outside || table_.has_outside) && i < table_.positions.size(); ++i) {
      if (is_outside || table_.is_outside[i]) copy_across(target, i, lines_.extrapolated, 0);
    }
  }

 private:
  static constexpr int64_t kRoom = 16384 / sizeof(T);
  static constexpr int64_t kMostWidth = 64;

  /// How many of the first positions pick one and the same input, if they are many, and else 0.
  int64_t count_repeats(Interval positions) {
    constexpr int64_t kLeastRepeats = 24;
    repeats_one_ = false;
    if (!lines_.is_nearest || width_ > 1 || positions.size() < kLeastRepeats) return 0;
    const opr::ResizeTaps first = along_.sampler.taps(positions.begin);
    // The input's position never turns back, so those that are alike lie together.
    const auto is_alike = [&](int64_t position) {
      const opr::ResizeTaps taps = along_.sampler.taps(position);
      return !taps.is_outside && taps.first == first.first;
    };
    repeats_one_ = !first.is_outside && is_alike(positions.begin + kLeastRepeats - 1);
    if (!repeats_one_) return 0;
    const auto all = std::views::iota(positions.begin, positions.end);
    return static_cast<int64_t>(std::ranges::partition_point(all, is_alike) - all.begin());
  }

  ptrdiff_t nearest_offset(int64_t i) const {
    return along_.input_offset(table_.span.begin + table_.sources[i] - 1);
  }

  void copy_across(std::byte* target, int64_t position, const std::byte* source, ptrdiff_t step) const {
    copy_run(target + position * along_.loop.step[kOutput], lines_.across.step[kOutput], source, step,
             lines_.across.extent, lines_.dtype.size());
  }

  void pick(std::byte* target, const std::byte* source, std::span<const Cursor::Axis> outer) const {
    for (const Cursor::Axis& axis : outer) source += axis.input_offset(axis.taps.first);
    const int64_t count = table_.positions.size();
    if (repeats_one_)
      return copy_run(target, along_.loop.step[kOutput], source + nearest_offset(0), 0, count,
                      lines_.dtype.size());
    if (width_ == 1 && !table_.has_outside) {
      if (doubles_) return transpose_words(target, 8, source + offsets_[0], 0, 2, count / 2);
      return gather_elements(target, along_.loop.step[kOutput], source, std::span(offsets_).first(count),
                             lines_.dtype.size());
    }
    for (int64_t i = 0; i < count; ++i) {
      if (!table_.is_outside[i])
        copy_across(target, i, source + nearest_offset(i), lines_.across.step[kInput]);
    }
  }

  void interpolate(std::byte* target, const std::byte* source, std::span<const Cursor::Axis> outer) {
    const Loop& across = lines_.across;
    for (int64_t done = 0; done < across.extent; done += width_) {
      const int64_t count = std::min(width_, across.extent - done);
      sum_taps(source + done * across.step[kInput], outer, count);
      const int64_t positions = table_.positions.size();
      if (!lines_.dtype.is_float())
        std::transform(totals_, totals_ + positions * width_, totals_, [](T x) { return std::nearbyint(x); });
      if (width_ == 1) return store_run(target, along_.loop.step[kOutput], totals_, positions, lines_.dtype);
      for (int64_t i = 0; i < positions; ++i) {
        store_run(target + i * along_.loop.step[kOutput] + done * across.step[kOutput], across.step[kOutput],
                  totals_ + i * width_, count, lines_.dtype);
      }
    }
  }

  void sum_taps(const std::byte* source, std::span<const Cursor::Axis> outer, int64_t count) {
    while (true) {
      std::fill_n(blend_, (table_.span.size() + 1) * width_, 0);
      if (table_.span.size() > 0) blend(source + along_.input_offset(table_.span.begin), 1, outer, count);
      interpolate_(totals_, blend_, table_, width_);
      if (!table_.has_more_taps) break;
      table_.fill(along_.sampler, table_.positions, rows_ - 1, table_.earlier_taps + table_.taps);
    }
    if (table_.earlier_taps > 0) table_.fill(along_.sampler, table_.positions, rows_ - 1);
  }

  // Adds the table's span at every combination of the axes' taps.
  void blend(const std::byte* source, double weight, std::span<const Cursor::Axis> axes, int64_t count) {
    if (axes.empty()) return add_span(source, static_cast<T>(weight), count);
    const Cursor::Axis& axis = axes.front();
    for (int64_t position = axis.taps.first; position <= axis.taps.last; ++position) {
      const double share = weight * axis.sampler.weight(axis.taps, position);
      // An infinite neighbour that has no weight must not make the result NaN.
      if (share != 0)
        blend(source + axis.input_offset(axis.sampler.clamp(position)), share, axes.subspan(1), count);
    }
  }

  void add_span(const std::byte* source, T weight, int64_t count) {
    const ptrdiff_t step = along_.loop.step[kInput];
    const ptrdiff_t across = lines_.across.step[kInput];
    T* const first = blend_ + width_;
    if (width_ == 1) return add_run(first, source, step, table_.span.size(), weight);
    if (count == width_ && step == count * across)
      return add_run(first, source, across, table_.span.size() * count, weight);
    for (int64_t i = 0; i < table_.span.size(); ++i)
      add_run(first + i * width_, source + i * step, across, count, weight);
  }

  void add_run(T* sums, const std::byte* source, ptrdiff_t step, int64_t count, T weight) const {
    if (is_array_of<T>(lines_.dtype, step))
      return math_.add_weighted(sums, reinterpret_cast<const T*>(source), weight, count);
    constexpr int64_t kAtOnce = 512;
    alignas(64) T values[kAtOnce];
    for (int64_t done = 0; done < count; done += kAtOnce) {
      const int64_t some = std::min(kAtOnce, count - done);
      load_run(values, source + done * step, step, some, lines_.dtype);
      math_.add_weighted(sums + done, values, weight, some);
    }
  }

  const Lines& lines_;
  const Cursor::Axis& along_;
  /// The length of a row in `blend_` and `totals_`.
  int64_t width_;
  /// How many such rows each has room for.
  int64_t rows_;
  const RowMath<T>& math_ = RowMath<T>::get();
  Interpolate<T> interpolate_ = find_interpolation<T>();
  TapTable<T> table_;
  ptrdiff_t offsets_[TapTable<T>::kMostPositions];
  /// Whether `offsets_` names adjacent 32-bit words, each twice.
  bool doubles_ = false;
  /// Whether all positions pick the input of the first, which alone is in the table.
  bool repeats_one_ = false;
  alignas(64) T blend_[kRoom];
  alignas(64) T totals_[kRoom];
};

// `T` is float for float32 and halves, unless the sums are long, and else double.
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
    Cursor outer;
    Walk others;
    for (size_t axis = 0; axis < sampling_.size(); ++axis) {
      const Loop loop{output.layout.extent(axis),
                      {byte_step(input.layout, axis), byte_step(output.layout, axis)}};
      const Places places = Places::on(context, axis);
      const opr::ResizeSampler sampler(param_, sampling_[axis], places.input.whole, places.output.whole);
      sampler.is_identity() ? others.add(loop) : outer.add(sampler, loop, places);
    }
    if (outer.axes().empty()) return copy_view(output, input, threads_);
    Lines lines{outer.take_last(), {}, dtype_, param_.mode == Resize::Mode::NEAREST, extrapolated_};
    others = others.in_memory_order(kOutput);
    if (const Loop finest = others.innermost();
        finest.extent >= kLeastAcross &&
        std::abs(finest.step[kOutput]) < std::abs(lines.along.loop.step[kOutput]))
      lines.across = others.take_innermost();

    // The work is ordered by stretch, by group of planes, and by position on the outer axes.
    const int64_t length = lines.along.loop.extent;
    const int64_t in_stretch = divide_up(others.count(), kPlanesInGroup) * outer.count();
    const int64_t cost =
        2 * std::min(length, kStretch) * std::min(others.count(), kPlanesInGroup) * lines.across.extent;
    parallel_ranges(
        threads_, divide_up(length, kStretch) * in_stretch, cost, [&](int64_t first, int64_t last) {
          LineMaker<T> maker(lines);
          for (int64_t stretch = first / in_stretch; stretch * in_stretch < last; ++stretch) {
            const int64_t before = stretch * in_stretch;
            const int64_t end = std::min((stretch + 1) * kStretch, length);
            for (int64_t position = stretch * kStretch; position < end;) {
              position = maker.begin_stretch({position, end});
              make_lines(maker, output.data, input.data, outer, others,
                         {std::max<int64_t>(first - before, 0), std::min(last - before, in_stretch)});
            }
          }
        });
  }

 private:
  static constexpr int64_t kLeastAcross = 8;
  static constexpr int64_t kStretch = TapTable<T>::kMostPositions;
  // The hardware prefetcher follows only so many streams.
  static constexpr int64_t kPlanesInGroup = 8;

  void make_lines(LineMaker<T>& maker, std::byte* target, const std::byte* source, Cursor outer,
                  const Walk& planes, Interval work) const {
    const int64_t count = outer.count();
    outer.seek(work.begin % count);
    opr::ResizeTaps before;
    for (int64_t i = work.begin; i < work.end; ++i, outer.advance()) {
      bool repeats = false;
      if (param_.mode == Resize::Mode::NEAREST && !outer.axes().empty()) {
        const Cursor::Axis& last = outer.axes().back();
        repeats = i > work.begin && last.index > 0 && last.taps.first == before.first &&
                  last.taps.is_outside == before.is_outside;
        before = last.taps;
      }
      const int64_t first = i / count * kPlanesInGroup;
      planes.for_each(first, std::min(first + kPlanesInGroup, planes.count()), [&](const Offsets& at) {
        maker.make(target + at[kOutput], source + at[kInput], outer.axes(), repeats);
      });
    }
  }

  Resize::Param param_;
  std::vector<ResizeOp::Axis> sampling_;
  DType dtype_;
  int threads_;
  alignas(8) std::byte extrapolated_[8] = {};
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
