#include "window_reader.h"

namespace inlay::cpu {
namespace {

constexpr std::array<float, WindowReader::kMaxDepth> kPadding{};

}  // namespace

WindowReader::WindowReader(const float* input, std::span<const Slide> slides, ptrdiff_t channel_stride,
                           const Depths& depths, int64_t first_row)
    : input_(input),
      slides_(slides),
      channel_stride_(channel_stride),
      first_channel_(depths.channels.begin),
      channels_(depths.channels.size()),
      tap_count_(depths.taps.size()),
      position_(first_row % slides.back().positions),
      last_interior_(slides.back().interior()) {
  for (int64_t i = 0; i < tap_count_; ++i) {
    Tap& tap = taps_[i];
    tap.offset = depths.channels.begin * channel_stride;
    int64_t number = depths.taps.begin + i;
    for (size_t axis = kTapAxes; axis-- > 0;) {
      const Slide& slide = slides.last(kTapAxes)[axis];
      tap.displacement[axis] = number % slide.taps * slide.dilation;
      tap.offset += tap.displacement[axis] * slide.stride;
      number /= slide.taps;
    }
  }
  enter_line(first_row / slides.back().positions);
}

void WindowReader::enter_line(int64_t line) {
  line_ = line;
  line_offset_ = 0;
  interior_ = last_interior_;
  const size_t last = slides_.size() - 1;
  for (size_t axis = last; axis-- > 0;) {
    const Slide& slide = slides_[axis];
    const int64_t start = slide.start(line % slide.positions);
    line /= slide.positions;
    line_offset_ += start * slide.stride;
    if (last - axis < kTapAxes) starts_[kTapAxes - 1 - (last - axis)] = start;
    if (start < 0 || start + (slide.taps - 1) * slide.dilation >= slide.extent) interior_ = {};
  }
}

void WindowReader::read(int64_t count, ProductTile& tile, const Prologue* prologue) {
  tile.taps = {tap_rows_.data(), static_cast<size_t>(tap_count_)};
  tile.channels = channels_;
  tile.channel_stride = channel_stride_;
  bool has_padding = false;
  for (int64_t row = 0; row < count;) {
    if (position_ == slides_.back().positions) {
      enter_line(line_ + 1);
      position_ = 0;
    }
    const bool is_interior = position_ >= interior_.begin && position_ < interior_.end;
    const int64_t rows = is_interior ? std::min(count - row, interior_.end - position_) : 1;
    is_interior ? read_interior_rows({row, row + rows}) : read_border_row(row);
    has_padding = has_padding || !is_interior;
    row += rows;
    position_ += rows;
  }
  if (prologue && tap_count_ > 0) {
    prologue->apply(tile, count, {first_channel_, first_channel_ + channels_}, gathered_.data(),
                    tap_rows_[0]);
  }
  // The zeros that stand for padding cannot be read with any other stride.
  if (has_padding && tap_count_ > 0 && channel_stride_ != 0 && channel_stride_ != 1) gather(count, tile);
}

void WindowReader::read_interior_rows(Interval rows) {
  const Slide& slide = slides_.back();
  const ptrdiff_t step = slide.step * slide.stride;
  const ptrdiff_t window = line_offset_ + slide.start(position_) * slide.stride;
  for (int64_t i = 0; i < tap_count_; ++i) {
    const float* const first = input_ + (window + taps_[i].offset);
    const float** const pointers = &tap_rows_[i][rows.begin];
#pragma GCC unroll 6
    for (int64_t row = 0; row < kTileRows; ++row) {
      if (row == rows.size()) break;
      pointers[row] = first + row * step;
    }
  }
}

void WindowReader::read_border_row(int64_t row) {
  const std::span<const Slide> slides = slides_.last(kTapAxes);
  starts_.back() = slides.back().start(position_);
  const ptrdiff_t window = line_offset_ + starts_.back() * slides.back().stride;
  for (int64_t i = 0; i < tap_count_; ++i) {
    const auto is_inside = [&](size_t axis) {
      // A negative index becomes a huge one.
      const auto index = static_cast<uint64_t>(starts_[axis] + taps_[i].displacement[axis]);
      return index < static_cast<uint64_t>(slides[axis].extent);
    };
    tap_rows_[i][row] =
        is_inside(2) && is_inside(1) && is_inside(0) ? input_ + (window + taps_[i].offset) : kPadding.data();
  }
}

void WindowReader::gather(int64_t count, ProductTile& tile) {
  float* next = gathered_.data();
  for (int64_t row = 0; row < count; ++row) {
    const float* const first = next;
    for (int64_t i = 0; i < tap_count_; ++i) {
      const float* const tap = tap_rows_[i][row];
      const ptrdiff_t stride = tap == kPadding.data() ? 0 : channel_stride_;
      for (int64_t channel = 0; channel < channels_; ++channel) *next++ = tap[channel * stride];
    }
    tap_rows_[0][row] = first;
  }
  tile.taps = tile.taps.first(1);
  tile.channels = tap_count_ * channels_;
  tile.channel_stride = 1;
}

}  // namespace inlay::cpu
