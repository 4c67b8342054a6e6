// A task takes some lines of windows, for a block of positions and of channels. It keeps the rows of input
// that the present line needs as float32 on the stack, and the next line finds most of its own among them.

#include <bitset>

#include "inlay/core/parallel.h"
#include "products/float_weights.h"
#include "products/stencil.h"
#include "rows/row_math.h"

namespace inlay::cpu {
namespace {

// In elements.
constexpr int64_t kInputsOnStack = 10 << 10;
constexpr int64_t kSumsOnStack = 4 << 10;
constexpr int64_t kWeightsOnStack = 8 << 10;
constexpr int64_t kUsualPositions = 4 * kStencilPositions;
constexpr int64_t kMostPositions = kSumsOnStack / kMaxLanes;
// In taps of one channel.
constexpr int64_t kWorkInTask = 400'000;

/// Some rows of the input, as float32.
class Band {
 public:
  /// `first` is the input with the band's first index on the last slide, and its first channel.
  Band(const Stencil& stencil, const Plane& first, int64_t length, int64_t channels, float zero_point)
      : widen_(stencil.dtype, dtype::Float32()),
        width_(static_cast<ptrdiff_t>(stencil.dtype.size())),
        first_(first),
        length_(length),
        channels_(channels),
        zero_point_(zero_point) {}

  const float* data() const { return floats_; }

  /// Brings these rows in, and turns their offsets in the input into offsets in the band.
  void hold(std::span<TapLine> lines) {
    std::bitset<Stencil::kMaxTaps> is_needed;
    const auto find = [&](const TapLine& line) {
      return std::find(held_, held_ + count_, line.input_offset) - held_;
    };
    for (const TapLine& line : lines) {
      if (const ptrdiff_t slot = find(line); slot < count_) is_needed[slot] = true;
    }
    for (TapLine& line : lines) {
      ptrdiff_t slot = find(line);
      if (slot == count_) {
        for (slot = 0; is_needed[slot];) ++slot;
        is_needed[slot] = true;
        count_ = std::max(count_, slot + 1);
        load(slot, line.input_offset);
      }
      line.input_offset = slot * length_ * channels_;
    }
  }

 private:
  void load(ptrdiff_t slot, ptrdiff_t offset) {
    held_[slot] = offset;
    float* const row = floats_ + slot * length_ * channels_;
    widen_({first_.data + offset * width_, first_.row_stride, first_.column_stride},
           Plane::of(row, channels_), length_, channels_);
    if (zero_point_ != 0) RowMath<float>::get().rescale(row, row, zero_point_, 1, 0, length_ * channels_);
  }

  Converter widen_;
  ptrdiff_t width_;
  Plane first_;
  int64_t length_;
  int64_t channels_;
  float zero_point_;
  ptrdiff_t count_ = 0;
  ptrdiff_t held_[Stencil::kMaxTaps];
  alignas(64) float floats_[kInputsOnStack];
};

class WidenedStencilRun {
 public:
  WidenedStencilRun(const Stencil& stencil, const FloatSetup& setup)
      : stencil_(stencil),
        windows_(stencil.windows),
        setup_(setup),
        outer_(as_span(windows_.slides).first(windows_.slides.size() - 1)),
        inner_(windows_.slides.back()),
        taps_(count_taps(as_span(windows_.slides))) {}

  void run() const {
    const int64_t channels = windows_.columns.extent;
    const int64_t groups = divide_up(channels, kMaxLanes);
    const int64_t blocks = divide_up(groups, most_channels() / kMaxLanes);
    const int64_t width = divide_up(groups, blocks) * kMaxLanes;
    const int64_t most = most_positions(width);
    const int64_t unit = most >= kStencilPositions ? kStencilPositions : 1;
    const int64_t units = divide_up(inner_.positions, unit);
    const int64_t parts = divide_up(units, most / unit);

    const int64_t lines = count_positions(outer_);
    const int64_t work = lines * inner_.positions * channels * (taps_ + 4);
    const int threads = work < kWorkInTask / 4 ? 1 : setup_.threads;
    const int64_t bands = std::min(divide_up(work, parts * blocks * kWorkInTask * threads) * threads, lines);
    parallel_for(threads, bands * parts * blocks, [&](int64_t task) {
      const Interval block = even_part(groups, blocks, task % blocks);
      const Interval part = even_part(units, parts, task / blocks % parts);
      run_task(even_part(lines, bands, task / blocks / parts),
               {part.begin * unit, std::min(part.end * unit, inner_.positions)},
               {block.begin * kMaxLanes, std::min(block.end * kMaxLanes, channels)});
    });
  }

 private:
  int64_t span(int64_t positions) const {
    return (positions - 1) * inner_.step + std::max<int64_t>(inner_.taps - 1, 0) * inner_.dilation + 1;
  }
  int64_t row_room() const { return kInputsOnStack / std::max<int64_t>(count_taps(outer_), 1); }

  int64_t most_channels() const {
    const int64_t positions = std::min(inner_.positions, kUsualPositions);
    const int64_t with_weights =
        stencil_.product ? kWeightsOnStack / std::max<int64_t>(taps_, 1) : kSumsOnStack;
    return std::clamp(std::min({row_room() / span(positions), kSumsOnStack / positions, with_weights}),
                      kMaxLanes, IntegerEpilogue::Columns::kMost);
  }

  int64_t most_positions(int64_t channels) const {
    return std::min((row_room() / channels - span(1)) / inner_.step + 1, kSumsOnStack / channels);
  }

  static float zero_point_in(const Addresses& addresses, size_t slot, DType dtype, bool as_int8) {
    return static_cast<float>(unsigned_zero_point(addresses[slot], dtype) - (as_int8 ? 128 : 0));
  }

  void load_weights(Interval channels, Addresses addresses, float* weights, ptrdiff_t stride) const {
    const Product& product = *stencil_.product;
    FloatWeights(product, 0).load({0, taps_}, channels, kMaxLanes, weights, stride);
    if (!stencil_.integer_epilogue) return;
    const size_t slot = stencil_.integer_epilogue->weight_zero_slot();
    for (int64_t channel = 0; channel < channels.size();
         ++channel, addresses[slot] += windows_.columns.step[slot]) {
      const float zero = zero_point_in(addresses, slot, product.weight_dtype,
                                       product.encoding || !product.weight_dtype.is_unsigned());
      for (int64_t tap = 0; zero != 0 && tap < taps_; ++tap) weights[tap * stride + channel] -= zero;
    }
  }

  void run_task(Interval lines, Interval positions, Interval channels) const {
    SlotRect results{windows_.results, windows_.rows.back(), windows_.columns};
    results.columns.advance(results.origin, channels.begin);
    results.columns.extent = channels.size();
    results.rows.extent = positions.size();
    const Addresses corner = results.origin;
    const IntegerEpilogue* const integer = stencil_.integer_epilogue;

    const int64_t start = inner_.start(positions.begin);
    const int64_t first = std::clamp<int64_t>(start, 0, inner_.extent);
    const int64_t length = std::clamp(start + span(positions.size()), first, inner_.extent) - first;
    const auto width = static_cast<ptrdiff_t>(stencil_.dtype.size());
    const Plane input{const_cast<std::byte*>(windows_.input), inner_.stride * width,
                      windows_.channel_stride * width};
    Band band(stencil_, input.from(first, channels.begin), length, channels.size(),
              integer ? zero_point_in(corner, integer->data_zero_slot(), stencil_.dtype,
                                      !stencil_.dtype.is_unsigned())
                      : stencil_.zero_point);

    alignas(64) float weights[kWeightsOnStack];
    alignas(64) float sums[kSumsOnStack];
    float figures[kMostPositions];
    StencilLine line{.input = band.data(),
                     .slide = {positions.size(), length, channels.size(), inner_.taps, start - first,
                               inner_.step, inner_.dilation},
                     .window_taps = taps_,
                     .positions = {0, positions.size()},
                     .channels = channels.size(),
                     .channel_stride = 1,
                     .weights = weights,
                     .weight_stride = divide_up(channels.size(), kMaxLanes) * kMaxLanes,
                     .figures = figures,
                     .destination = {sums, channels.size()}};
    if (stencil_.product) load_weights(channels, corner, weights, line.weight_stride);
    const StencilKernel kernel = find_stencil_kernel(stencil_.reduction, line);
    std::optional<IntegerEpilogue::Columns> columns;
    if (integer) columns.emplace(*integer, windows_).load(corner, channels.size());
    const Epilogue::Route route = setup_.epilogue.repeatable_route(windows_.columns, windows_.results);

    std::array<TapLine, Stencil::kMaxTaps> tap_lines;
    std::optional<int64_t> figured_for;
    for (int64_t number = lines.begin; number < lines.end; ++number) {
      Position position = position_at(outer_, number);
      size_t count = 0;
      for_each_tap(outer_, position.data(), [&](ptrdiff_t offset, int64_t tap) {
        tap_lines[count++] = {offset, tap * inner_.taps * line.weight_stride};
      });
      band.hold({tap_lines.data(), count});
      line.lines = {tap_lines.data(), count};
      if (!stencil_.product) {
        const int64_t outer_taps = stencil_.count_divisor(position, {0, std::ssize(outer_)});
        if (std::exchange(figured_for, outer_taps) != outer_taps)
          stencil_.write_figures(outer_taps, positions, figures);
      }
      position[outer_.size()] = positions.begin;
      results.origin = windows_.advanced(corner, position);
      if (!columns) line.destination = route.destination(results, sums, channels.size());
      kernel(line);
      columns ? columns->deliver(results, Plane::of(sums, channels.size()), true, 0)
              : route.finish(results, line.destination);
    }
  }

  const Stencil& stencil_;
  const Windows& windows_;
  const FloatSetup& setup_;
  std::span<const Slide> outer_;
  const Slide& inner_;
  int64_t taps_;
};

}  // namespace

bool fits_widened_stencil(int64_t lines, int64_t span) {
  return lines <= Stencil::kMaxTaps && span <= kInputsOnStack / kMaxLanes / std::max<int64_t>(lines, 1);
}

void run_widened_stencil(const Stencil& stencil, const FloatSetup& setup) {
  WidenedStencilRun(stencil, setup).run();
}

}  // namespace inlay::cpu
