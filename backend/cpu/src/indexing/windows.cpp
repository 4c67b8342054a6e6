#include "indexing/windows.h"

namespace inlay::cpu {
namespace {

// The values of i in [0, count) that put `start + i * step` in [0, extent).
Interval steps_inside(int64_t start, int64_t step, int64_t count, int64_t extent) {
  const int64_t begin = start >= 0 ? 0 : std::min(divide_up(-start, step), count);
  if (start + (count - 1) * step < extent) return {begin, count};
  return {begin, start >= extent ? begin : std::max(divide_up(extent - start, step), begin)};
}

}  // namespace

ptrdiff_t stride_of(const TensorLayout& layout, size_t axis) {
  return layout[axis] == 1 || layout.is_empty() ? 0 : layout.stride[axis];
}

Slide Slide::over(const TensorLayout& input, size_t axis, const opr::WindowAxis& window, int64_t taps,
                  int64_t positions) {
  return {positions,         input.extent(axis), stride_of(input, axis), taps,
          -window.pad_begin, window.stride,      window.dilation};
}

Interval Slide::taps_inside(int64_t position) const {
  return steps_inside(start(position), dilation, taps, extent);
}

Interval Slide::interior() const {
  return steps_inside(origin, step, positions, extent - (taps - 1) * dilation);
}

int64_t count_positions(std::span<const Slide> slides) {
  int64_t count = 1;
  for (const Slide& slide : slides) count *= slide.positions;
  return count;
}

int64_t count_taps(std::span<const Slide> slides) {
  int64_t count = 1;
  for (const Slide& slide : slides) count *= slide.taps;
  return count;
}

Position position_at(std::span<const Slide> slides, int64_t number) {
  Position position{};
  for (size_t axis = slides.size(); number > 0; number /= slides[axis].positions) {
    --axis;
    position[axis] = number % slides[axis].positions;
  }
  return position;
}

Windows Windows::over_channels(const TensorND& input, const SlottedTensors& results) {
  const TensorLayout& layout = input.layout();
  Windows windows{.input = input.raw_ptr(),
                  .channel_stride = stride_of(layout, 1),
                  .results = results.origin,
                  .columns = results.axes[1]};
  windows.add_axis(Slide::plain(layout.extent(0), stride_of(layout, 0)), results.axes[0]);
  return windows;
}

void Windows::add_axis(const Slide& slide, const SlotLoop& row_axis) {
  slides.push_back(slide);
  rows.push_back(row_axis);
}

Addresses Windows::advanced(Addresses addresses, const Position& position) const {
  for (size_t axis = 0; axis < rows.size(); ++axis) rows[axis].advance(addresses, position[axis]);
  return addresses;
}

}  // namespace inlay::cpu
