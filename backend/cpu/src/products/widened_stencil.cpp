// A task takes some lines of windows, for a block of positions and of channels. It keeps the rows of input
// that the present line needs on the stack, as float32 or as the words of `DotStencil`, and the next line
// finds most of its own among them.

#include <bitset>

#include "inlay/core/parallel.h"
#include "movement/convert.h"
#include "products/dot_stencil.h"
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

int64_t span_of(const Slide& slide, int64_t positions) {
  return (positions - 1) * slide.step + std::max<int64_t>(slide.taps - 1, 0) * slide.dilation + 1;
}

/// Room for the rows of input that one line of windows needs.
class Band {
 public:
  /// Stands for a row of padding, in place of an offset.
  static constexpr ptrdiff_t kPadding = PTRDIFF_MIN;

  explicit Band(int64_t row_size) : row_size_(row_size) {}

  const float* data() const { return floats_; }

  /// Turns offsets in the input into offsets in the band. Calls `load(offset, room)` for each row that it
  /// lacks.
  template <class Load>
  void hold(std::span<TapLine> lines, const Load& load) {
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
        held_[slot] = line.input_offset;
        load(line.input_offset, floats_ + slot * row_size_);
      }
      line.input_offset = slot * row_size_;
    }
  }

 private:
  int64_t row_size_;
  ptrdiff_t count_ = 0;
  ptrdiff_t held_[Stencil::kMaxTaps];
  alignas(64) float floats_[kInputsOnStack];
};

/// Some lines of windows, for a block of positions and of channels.
class StencilTask {
 public:
  StencilTask(const Stencil& stencil, const FloatSetup& setup, Interval positions, Interval channels)
      : stencil_(stencil),
        windows_(stencil.windows),
        outer_(as_span(windows_.slides).first(windows_.slides.size() - 1)),
        inner_(windows_.slides.back()),
        positions_(positions),
        channels_(channels),
        group_(group_shape(stencil.product)),
        inputs_{channels.begin / group_.results * group_.inputs,
                channels.end / group_.results * group_.inputs},
        stride_(divide_up(channels.size(), kMaxLanes) * kMaxLanes),
        span_(span_of(inner_, positions.size())),
        widen_(stencil.dtype, dtype::Float32()),
        route_(setup.epilogue.repeatable_route(windows_.columns, windows_.results)),
        corner_(windows_.results),
        zero_point_(stencil.zero_point),
        band_(span_ * stride_) {
    windows_.columns.advance(corner_, channels.begin);
    const int64_t start = inner_.start(positions.begin);
    inside_.begin = std::clamp<int64_t>(-start, 0, span_);
    inside_.end = std::clamp(inner_.extent - start, inside_.begin, span_);
    line_ = {.input = band_.data(),
             .slide = {positions.size(), inside_.size(), stride_, inner_.taps, -inside_.begin, inner_.step,
                       inner_.dilation},
             .window_taps = count_taps(as_span(windows_.slides)),
             .positions = {0, positions.size()},
             .channels = channels.size(),
             .channel_stride = 1,
             .group = group_,
             .input_channels = stride_,
             .weights = weights_,
             .weight_stride = stride_,
             .pool_terms = pool_terms_,
             .destination = {sums_, stride_}};
    kernel_ = find_stencil_kernel(stencil.reduction, line_);
    if (stencil.product) stencil.load_weights(channels, setup.panel_shape(), weights_, stride_);
    if (stencil.integer_epilogue) prepare_integers(*stencil.integer_epilogue);
  }

  void run(Interval lines) {
    SlotRect results{{}, windows_.rows.back(), windows_.columns};
    results.columns.extent = channels_.size();
    results.rows.extent = positions_.size();
    // A pool's terms change only with the number of taps on the outer axes, as at the image's edge.
    std::optional<int64_t> last_outer_taps;
    for (int64_t number = lines.begin; number < lines.end; ++number) {
      Position position = position_at(outer_, number);
      find_rows(position);
      if (!stencil_.product) {
        const int64_t outer_taps = stencil_.count_divisor(position, {0, std::ssize(outer_)});
        if (std::exchange(last_outer_taps, outer_taps) != outer_taps)
          stencil_.write_pool_terms(outer_taps, positions_, pool_terms_);
      }
      position[outer_.size()] = positions_.begin;
      results.origin = windows_.advanced(corner_, position);
      if (!columns_) line_.destination = route_.destination(results, sums_, stride_);
      kernel_(line_);
      columns_ ? columns_->deliver(results, Plane::of(sums_, stride_), !dots_, 0)
               : route_.finish(results, line_.destination);
    }
  }

 private:
  void prepare_integers(const IntegerEpilogue& epilogue) {
    const Product& product = *stencil_.product;
    IntegerEpilogue::Columns& columns = columns_.emplace(epilogue, windows_);
    columns.load(corner_, channels_.size());
    unsigned_zero_ = unsigned_zero_point(corner_[epilogue.data_zero_slot()], stencil_.dtype);
    zero_point_ = static_cast<float>(unsigned_zero_ - (stencil_.dtype.is_unsigned() ? 0 : 128));

    // Packed weights are int8 whatever their dtype.
    const bool are_int8 = product.encoding || !product.weight_dtype.is_unsigned();
    const size_t slot = epilogue.weight_zero_slot();
    bool fit_int8 = are_int8;
    for (int64_t channel = 0; channel < channels_.size(); ++channel) {
      const int32_t zero =
          unsigned_zero_point(corner_[slot] + channel * windows_.columns.step[slot], product.weight_dtype) -
          (are_int8 ? 128 : 0);
      fit_int8 = fit_int8 && zero == 0;
      for (int64_t tap = 0; zero != 0 && tap < line_.window_taps; ++tap)
        weights_[tap * stride_ + channel] -= static_cast<float>(zero);
    }
    if (fit_int8 && inner_.dilation == 1 && windows_.channel_stride == 1) dots_ = DotStencil::get();
    if (!dots_) return;
    dots_->pack_weights(weights_, count_taps(outer_), inner_.taps, stride_, unsigned_zero_,
                        columns.offsets());
    line_.slide.taps = divide_up(inner_.taps, DotStencil::kTapsInWord);
    kernel_ = dots_->reduce;
  }

  // Dot products read the padding, which the float kernels skip.
  void find_rows(const Position& position) {
    size_t count = 0;
    const auto add = [&](ptrdiff_t offset, int64_t tap) {
      tap_lines_[count++] = {offset, tap * inner_.taps * group_.inputs * stride_};
    };
    const auto pad_up_to = [&](int64_t tap) {
      while (dots_ && static_cast<int64_t>(count) < tap) add(Band::kPadding, static_cast<int64_t>(count));
    };
    for_each_tap(outer_, position.data(), [&](ptrdiff_t offset, int64_t tap) {
      pad_up_to(tap);
      add(offset, tap);
    });
    pad_up_to(count_taps(outer_));
    band_.hold({tap_lines_, count}, [&](ptrdiff_t offset, float* room) { load_row(offset, room); });
    line_.lines = {tap_lines_, count};
  }

  void load_row(ptrdiff_t offset, float* room) const {
    const Interval inside = offset == Band::kPadding ? Interval() : inside_;
    const auto width = static_cast<ptrdiff_t>(stencil_.dtype.size());
    Plane source{const_cast<std::byte*>(windows_.input), inner_.stride * width,
                 windows_.channel_stride * width};
    if (inside.size() > 0) {
      source = source.from(inner_.start(positions_.begin) + inside.begin, inputs_.begin);
      source.data += offset * width;
    }
    if (dots_)
      return dots_->spread(
          {source, stencil_.dtype.is_unsigned(), unsigned_zero_, inside, span_, channels_.size(), stride_},
          room);
    widen_(source, Plane::of(room, stride_), inside.size(), inputs_.size());
    if (zero_point_ != 0)
      RowMath<float>::get().rescale(room, room, zero_point_, 1, 0, inside.size() * stride_);
  }

  const Stencil& stencil_;
  const Windows& windows_;
  std::span<const Slide> outer_;
  const Slide& inner_;
  Interval positions_;
  Interval channels_;
  GroupShape group_;
  /// The channels of the input that `channels_` are made of.
  Interval inputs_;
  /// Between positions in the band and in the sums, and between taps in the weights.
  ptrdiff_t stride_;
  /// How many inputs the windows of a line span, and those of them that are no padding.
  int64_t span_;
  Interval inside_;
  Converter widen_;
  Epilogue::Route route_;
  Addresses corner_;
  float zero_point_;

  /// For an integer convolution. `dots_` is null where its sums are made in float32.
  std::optional<IntegerEpilogue::Columns> columns_;
  int32_t unsigned_zero_ = 0;
  const DotStencil* dots_ = nullptr;

  StencilLine line_;
  StencilKernel kernel_;
  TapLine tap_lines_[Stencil::kMaxTaps];
  /// For each position: the divisor of a mean, or the first value of a maximum.
  float pool_terms_[kMostPositions];
  Band band_;
  alignas(64) float weights_[kWeightsOnStack];
  alignas(64) float sums_[kSumsOnStack];
};

class WidenedStencilRun {
 public:
  WidenedStencilRun(const Stencil& stencil, const FloatSetup& setup)
      : stencil_(stencil),
        windows_(stencil.windows),
        setup_(setup),
        outer_(as_span(windows_.slides).first(windows_.slides.size() - 1)),
        inner_(windows_.slides.back()),
        taps_(count_taps(as_span(windows_.slides)) * group_shape(stencil.product).inputs) {}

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
    // Each task of small groups first gathers their weights, which takes as long as a line or two.
    const int64_t task_work = group_shape(stencil_.product).results > 1 ? 4 * kWorkInTask : kWorkInTask;
    const int64_t bands = std::min(divide_up(work, parts * blocks * task_work * threads) * threads, lines);
    parallel_for(threads, bands * parts * blocks, [&](int64_t task) {
      const Interval block = even_part(groups, blocks, task % blocks);
      const Interval part = even_part(units, parts, task / blocks % parts);
      StencilTask(stencil_, setup_, {part.begin * unit, std::min(part.end * unit, inner_.positions)},
                  {block.begin * kMaxLanes, std::min(block.end * kMaxLanes, channels)})
          .run(even_part(lines, bands, task / blocks / parts));
    });
  }

 private:
  int64_t row_room() const { return kInputsOnStack / std::max<int64_t>(count_taps(outer_), 1); }

  int64_t most_channels() const {
    const int64_t positions = std::min(inner_.positions, kUsualPositions);
    const int64_t with_weights =
        stencil_.product ? kWeightsOnStack / std::max<int64_t>(taps_, 1) : kSumsOnStack;
    return std::clamp(
        std::min({row_room() / span_of(inner_, positions), kSumsOnStack / positions, with_weights}),
        kMaxLanes, IntegerEpilogue::Columns::kMost);
  }

  int64_t most_positions(int64_t channels) const {
    return std::min((row_room() / channels - span_of(inner_, 1)) / inner_.step + 1, kSumsOnStack / channels);
  }

  const Stencil& stencil_;
  const Windows& windows_;
  const FloatSetup& setup_;
  std::span<const Slide> outer_;
  const Slide& inner_;
  /// The terms of one result.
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
