// Pools of narrow dtypes whose windows are too large to be widened whole. A sum or a maximum is separable:
// the rows of input under a line of windows are first folded into one, a stretch at a time, and each window
// then takes its taps from that row.

#include <limits>

#include "inlay/core/parallel.h"
#include "movement/convert.h"
#include "products/stencil.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

constexpr int64_t kChannels = 4 * kMaxLanes;
/// The most windows in a task, and the inputs in a stretch, along the last axis.
constexpr int64_t kLength = 64;

/// Some windows of one line, for a block of channels.
class LargePoolTask {
 public:
  LargePoolTask(const Stencil& stencil, int64_t line, Interval positions, Interval channels)
      : stencil_(stencil),
        windows_(stencil.windows),
        outer_(as_span(windows_.slides).first(windows_.slides.size() - 1)),
        inner_(windows_.slides.back()),
        position_(position_at(outer_, line)),
        positions_(positions),
        channels_(channels),
        stride_(divide_up(channels.size(), kMaxLanes) * kMaxLanes),
        term_{.kind = opr::Formula::Term::Kind::kApply,
              .mode = stencil.reduction == Reduction::kMax ? opr::Mode::MAX : opr::Mode::ADD},
        combine_(find_float_term(term_.mode)) {}

  void run(const Epilogue::Route& route) {
    clear(totals_, positions_.size());
    // The lanes past the last channel are computed too.
    std::fill_n(widened_, kLength * stride_, 0.F);
    const int64_t end =
        std::min(inner_.start(positions_.end - 1) + (inner_.taps - 1) * inner_.dilation + 1, inner_.extent);
    for (int64_t first = std::max<int64_t>(inner_.start(positions_.begin), 0); first < end;
         first += kLength) {
      const Interval stretch{first, std::min(first + kLength, end)};
      fold_rows(stretch);
      take_taps(stretch);
    }
    deliver(route);
  }

 private:
  void clear(float* values, int64_t count) const {
    std::fill_n(values, count * stride_,
                stencil_.reduction == Reduction::kMax ? -std::numeric_limits<float>::infinity() : 0.F);
  }

  void combine(float* totals, float* values, int64_t count) const {
    const Plane plane = Plane::of(totals, 0);
    combine_({term_, dtype::Float32(), 1, count, plane, {plane, Plane::of(values, 0)}});
  }

  void fold_rows(Interval stretch) {
    const Converter widen(stencil_.dtype, dtype::Float32());
    const auto width = static_cast<ptrdiff_t>(stencil_.dtype.size());
    const Plane input{const_cast<std::byte*>(windows_.input), inner_.stride * width,
                      windows_.channel_stride * width};
    clear(folded_, stretch.size());
    float zero_points = 0;
    for_each_tap(outer_, position_.data(), [&](ptrdiff_t offset, int64_t) {
      Plane row = input.from(stretch.begin, channels_.begin);
      row.data += offset * width;
      widen(row, Plane::of(widened_, stride_), stretch.size(), channels_.size());
      combine(folded_, widened_, stretch.size() * stride_);
      zero_points += stencil_.zero_point;
    });
    if (zero_points != 0)
      RowMath<float>::get().rescale(folded_, folded_, zero_points, 1, 0, stretch.size() * stride_);
  }

  void take_taps(Interval stretch) {
    Slide within = inner_;
    within.origin -= stretch.begin;
    within.extent = stretch.size();
    for (int64_t at = positions_.begin; at < positions_.end; ++at) {
      const Interval taps = within.taps_inside(at);
      for (int64_t tap = taps.begin; tap < taps.end; ++tap)
        combine(totals_ + (at - positions_.begin) * stride_,
                folded_ + (within.start(at) + tap * within.dilation) * stride_, stride_);
    }
  }

  // A pool with one tap over the totals divides them, and settles the windows that hold only padding.
  void deliver(const Epilogue::Route& route) {
    float pool_terms[kLength];
    stencil_.write_pool_terms(stencil_.count_divisor(position_, {0, std::ssize(outer_)}), positions_,
                              pool_terms);
    position_[outer_.size()] = positions_.begin;
    SlotRect results{windows_.advanced(windows_.results, position_), windows_.rows.back(), windows_.columns};
    results.columns.advance(results.origin, channels_.begin);
    results.rows.extent = positions_.size();
    results.columns.extent = channels_.size();
    const TapLine only_line{0, 0};
    const StencilLine line{.input = totals_,
                           .lines = {&only_line, 1},
                           .slide = Slide::plain(positions_.size(), stride_),
                           .window_taps = 1,
                           .positions = {0, positions_.size()},
                           .channels = channels_.size(),
                           .channel_stride = 1,
                           .pool_terms = pool_terms,
                           .destination = route.destination(results, folded_, stride_)};
    find_stencil_kernel(stencil_.reduction, line)(line);
    route.finish(results, line.destination);
  }

  const Stencil& stencil_;
  const Windows& windows_;
  std::span<const Slide> outer_;
  const Slide& inner_;
  Position position_;
  Interval positions_;
  Interval channels_;
  /// Between positions in each of the three arrays.
  ptrdiff_t stride_;
  opr::Formula::Term term_;
  TermFunction combine_;
  alignas(64) float widened_[kLength * kChannels];
  alignas(64) float folded_[kLength * kChannels];
  alignas(64) float totals_[kLength * kChannels];
};

}  // namespace

void run_large_pool(const Stencil& stencil, const FloatSetup& setup) {
  const Windows& windows = stencil.windows;
  const Epilogue::Route route = setup.epilogue.repeatable_route(windows.columns, windows.results);
  const int64_t positions = windows.slides.back().positions;
  const int64_t lines = count_positions(as_span(windows.slides).first(windows.slides.size() - 1));
  const int64_t parts = divide_up(positions, kLength);
  const int64_t blocks = divide_up(windows.columns.extent, kChannels);
  parallel_for(setup.threads, blocks * parts * lines, [&](int64_t task) {
    const int64_t position = task / lines % parts * kLength;
    const int64_t channel = task / lines / parts * kChannels;
    LargePoolTask(stencil, task % lines, {position, std::min(position + kLength, positions)},
                  {channel, std::min(channel + kChannels, windows.columns.extent)})
        .run(route);
  });
}

}  // namespace inlay::cpu
