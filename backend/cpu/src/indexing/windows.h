#pragma once

// Where the windows of a convolution or a pool lie in one run's input.

#include <algorithm>
#include <span>

#include "indexing/slots.h"
#include "inlay/core/kernel.h"
#include "inlay/opr/tile_places.h"

namespace inlay::cpu {

/// An axis's stride in elements, or 0 if it has no second position, so that it never leaves the tensor.
ptrdiff_t stride_of(const TensorLayout& layout, size_t axis);

using opr::Places;
using opr::window_in;

/// A window's movement along one axis. Tap `t` at position `p` is index `origin + p * step + t * dilation`,
/// and is padding if that lies outside [0, extent).
struct Slide {
  int64_t positions = 1;
  int64_t extent = 1;
  ptrdiff_t stride = 0;
  int64_t taps = 1;
  int64_t origin = 0;
  int64_t step = 1;
  int64_t dilation = 1;

  /// Visits each index once, as for a batch.
  static Slide plain(int64_t extent, ptrdiff_t stride) { return {extent, extent, stride}; }
  /// The window has explicit pads.
  static Slide over(const TensorLayout& input, size_t axis, const opr::WindowAxis& window, int64_t taps,
                    int64_t positions);

  int64_t start(int64_t position) const { return origin + position * step; }
  /// The taps that are no padding.
  Interval taps_inside(int64_t position) const;
  /// The positions at which no tap is padding.
  Interval interior() const;
};

using Slides = PerAxis<Slide>;
using Position = std::array<int64_t, TensorShape::MAX_NDIM>;

int64_t count_positions(std::span<const Slide> slides);
int64_t count_taps(std::span<const Slide> slides);
/// The position with this number in row-major order.
Position position_at(std::span<const Slide> slides, int64_t number);

inline std::span<const Slide> as_span(const Slides& slides) { return {slides.data(), slides.size()}; }

/// Calls `visit(offset in the input, the tap's number)` in row-major order for each tap that is no padding.
template <class Visit>
void for_each_tap(std::span<const Slide> slides, const int64_t* position, const Visit& visit,
                  ptrdiff_t offset = 0, int64_t number = 0) {
  if (slides.empty()) return visit(offset, number);
  const Slide& slide = slides.front();
  const Interval taps = slide.taps_inside(*position);
  for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
    const int64_t index = slide.start(*position) + tap * slide.dilation;
    for_each_tap(slides.subspan(1), position + 1, visit, offset + index * slide.stride,
                 number * slide.taps + tap);
  }
}

/// An input's windows, and the row of results that each of them gives.
struct Windows {
  const std::byte* input = nullptr;
  Slides slides;
  ptrdiff_t channel_stride = 0;

  Addresses results{};
  /// One for each slide.
  PerAxis<SlotLoop> rows;
  SlotLoop columns;

  /// Batch and channels of tensors that begin with those; the spatial axes are still to be added.
  static Windows over_channels(const TensorND& input, const SlottedTensors& results);

  void add_axis(const Slide& slide, const SlotLoop& row_axis);
  /// Moves addresses of results from the first row to that of `position`.
  Addresses advanced(Addresses addresses, const Position& position) const;
};

}  // namespace inlay::cpu
