#include "products/window_reader.h"

#include <numeric>
#include <utility>

namespace inlay::cpu {
namespace {

// With fewer, looking for taps that are all padding costs more than it saves.
constexpr int64_t kLeastChannelsToSkip = 16;

constexpr std::array<float, WindowReader::kMaxDepth> kPadding{};
constexpr auto kAdjacent = [] {
  std::array<ptrdiff_t, WindowReader::kMaxDepth> offsets{};
  std::iota(offsets.begin(), offsets.end(), 0);
  return offsets;
}();

bool is_plain(const Slide& slide) {
  return slide.taps == 1 && slide.origin == 0 && slide.step == 1 && slide.positions == slide.extent;
}

}  // namespace

Slides WindowReader::simplified(Slides slides) {
  while (slides.size() > 1) {
    const Slide inner = slides.back();
    Slide& outer = slides[slides.size() - 2];
    const bool continues =
        inner.extent == 1 || outer.extent == 1 || outer.stride == inner.extent * inner.stride;
    if (!is_plain(inner) || !is_plain(outer) || !continues) break;
    outer = Slide::plain(outer.extent * inner.extent, inner.extent == 1 ? outer.stride : inner.stride);
    slides.pop_back();
  }
  while (slides.size() < kTapAxes) slides.insert(slides.begin(), Slide());
  return slides;
}

WindowReader::WindowReader(const float* input, std::span<const Slide> slides, ptrdiff_t channel_stride,
                           const Depths& depths, int64_t first_row, const Prologue::Bound* prologue)
    : input_(input),
      slides_(slides),
      channel_stride_(channel_stride),
      prologue_(prologue),
      channels_(depths.channels),
      tap_count_(depths.taps.size()),
      position_(first_row % slides.back().positions),
      last_interior_(slides.back().interior()) {
  for (int64_t i = 0; i < tap_count_; ++i) {
    Tap& tap = taps_[i] = {channels_.begin * channel_stride};
    int64_t number = depths.taps.begin + i;
    for (size_t axis = kTapAxes; number > 0;) {
      const Slide& slide = slides.last(kTapAxes)[--axis];
      tap.displacement[axis] = number % slide.taps * slide.dilation;
      tap.offset += tap.displacement[axis] * slide.stride;
      number /= slide.taps;
    }
    if (i == 0) first_offset_ = tap.offset;
    tap.offset -= first_offset_;
  }
  const bool is_adjacent = tap_count_ == 1 && channel_stride == 1;
  offsets_ = std::span(is_adjacent ? kAdjacent : own_offsets_).first(depths.size());
  ptrdiff_t* next = own_offsets_.data();
  for (int64_t i = 0; !is_adjacent && i < tap_count_; ++i) {
    for (int64_t channel = 0; channel < depths.channels.size(); ++channel)
      *next++ = taps_[i].offset + channel * channel_stride;
  }
  enter_line(first_row / slides.back().positions);
}

void WindowReader::enter_line(int64_t line) {
  line_ = line;
  line_offset_ = first_offset_;
  interior_ = last_interior_;
  const size_t last = slides_.size() - 1;
  for (size_t axis = last; axis-- > 0;) {
    const Slide& slide = slides_[axis];
    const int64_t start = slide.start(line < slide.positions ? line : line % slide.positions);
    line = line < slide.positions ? 0 : line / slide.positions;
    line_offset_ += start * slide.stride;
    if (last - axis < kTapAxes) starts_[kTapAxes - 1 - (last - axis)] = start;
    if (start < 0 || start + (slide.taps - 1) * slide.dilation >= slide.extent) interior_ = {};
  }
}

void WindowReader::read(int64_t rows, int64_t most_repeats, ProductTile& tile) {
  if (tap_count_ == 0) {
    tile.stretches = {};
    tile.repeats = most_repeats;
    return;
  }
  if (position_ == slides_.back().positions) {
    enter_line(line_ + 1);
    position_ = 0;
  }
  tile.stretches = {stretches_.data(), 1};
  tile.offsets = offsets_;
  tile.repeats = 1;
  if (position_ >= interior_.begin && position_ + rows <= interior_.end) {
    read_even_rows(rows, prologue_ ? 1 : most_repeats, tile);
  } else {
    read_any_rows(rows, tile);
  }
  if (!prologue_) return;
  prologue_->apply(std::span(stretches_[0]).first(rows), channels_, gathered_.data());
  point_at_gathered(rows, tile);
}

void WindowReader::read_even_rows(int64_t rows, int64_t most_repeats, ProductTile& tile) {
  const ptrdiff_t step = slides_.back().step * slides_.back().stride;
  const float* const first = input_ + window_offset();
  for (int64_t row = 0; row < rows; ++row) stretches_[0][row] = first + row * step;
  tile.repeats = std::min(most_repeats, (interior_.end - position_) / rows);
  tile.repeat_stride = rows * step;
  position_ += rows * tile.repeats;
}

void WindowReader::read_any_rows(int64_t rows, ProductTile& tile) {
  std::array<bool, kTileRows> is_interior{};
  bool has_padding = false;
  for (int64_t row = 0; row < rows; ++row, ++position_) {
    if (position_ == slides_.back().positions) {
      enter_line(line_ + 1);
      position_ = 0;
    }
    is_interior[row] = position_ >= interior_.begin && position_ < interior_.end;
    if (is_interior[row]) {
      stretches_[0][row] = input_ + window_offset();
    } else {
      read_border_row(row);
      has_padding = true;
    }
  }
  if (!has_padding) return;
  for (int64_t row = 0; row < rows; ++row) {
    if (!is_interior[row]) continue;
    const float* const first = stretches_[0][row];
    for (int64_t i = 1, count = tap_count_; i < count; ++i) stretches_[i][row] = first + taps_[i].offset;
  }
  tile.stretches = std::span(stretches_).first(tap_count_);
  tile.offsets = offsets_.first(channels_.size());
  // The zeros that stand for padding cannot be read with any other stride.
  if (channel_stride_ == 0 || channel_stride_ == 1) return mark_padding(rows);
  if (channels_.size() >= kLeastChannelsToSkip) return gather_by_tap(rows, tile);
  gather(rows);
  point_at_gathered(rows, tile);
}

void WindowReader::read_border_row(int64_t row) {
  const std::span<const Slide> slides = slides_.last(kTapAxes);
  const std::array starts{starts_[0], starts_[1], slides.back().start(position_)};
  const std::array extents{slides[0].extent, slides[1].extent, slides[2].extent};
  const ptrdiff_t window = window_offset();
  for (int64_t i = 0, count = tap_count_; i < count; ++i) {
    const auto is_inside = [&](size_t axis) {
      return is_index(starts[axis] + taps_[i].displacement[axis], extents[axis]);
    };
    stretches_[i][row] =
        is_inside(2) && is_inside(1) && is_inside(0) ? input_ + (window + taps_[i].offset) : kPadding.data();
  }
}

void WindowReader::mark_padding(int64_t rows) {
  if (channels_.size() < kLeastChannelsToSkip) return;
  for (TileRows& stretch : std::span(stretches_).first(tap_count_)) {
    if (std::count(stretch.begin(), stretch.begin() + rows, kPadding.data()) == rows) stretch[0] = nullptr;
  }
}

void WindowReader::gather_by_tap(int64_t rows, ProductTile& tile) {
  mark_padding(rows);
  const int64_t count = channels_.size();
  float* next = gathered_.data();
  for (TileRows& stretch : std::span(stretches_).first(tap_count_)) {
    for (int64_t row = 0; stretch[0] && row < rows; ++row) {
      if (stretch[row] == kPadding.data()) continue;
      for (int64_t channel = 0; channel < count; ++channel)
        next[channel] = stretch[row][channel * channel_stride_];
      stretch[row] = std::exchange(next, next + count);
    }
  }
  tile.offsets = std::span(kAdjacent).first(count);
}

void WindowReader::gather(int64_t rows) {
  float* next = gathered_.data();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < tap_count_; ++i) {
      const float* const tap = stretches_[i][row];
      const ptrdiff_t stride = tap == kPadding.data() ? 0 : channel_stride_;
      for (int64_t channel = 0; channel < channels_.size(); ++channel) *next++ = tap[channel * stride];
    }
  }
}

void WindowReader::point_at_gathered(int64_t rows, ProductTile& tile) {
  for (int64_t row = 0; row < rows; ++row) stretches_[0][row] = gathered_.data() + row * offsets_.size();
  tile.stretches = {stretches_.data(), 1};
  tile.offsets = std::span(kAdjacent).first(offsets_.size());
}

}  // namespace inlay::cpu
