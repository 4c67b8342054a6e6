#pragma once

// A product's weights as they come, and rearranged for the tile kernels.

#include <array>

#include "indexing/windows.h"
#include "inlay/core/packing.h"

namespace inlay::cpu {

/// How many of a product's slides, the last ones, may have more than one tap.
inline constexpr size_t kTapAxes = Packing::kTapAxes;

/// A matrix with a row for each channel of each tap. Strides are in elements.
struct Weights {
  struct Axis {
    int64_t count = 1;
    ptrdiff_t stride = 0;

    static Axis of(const TensorLayout& layout, size_t axis) {
      return {layout.extent(axis), stride_of(layout, axis)};
    }
  };

  /// The first element's offset from the start of the tensor.
  ptrdiff_t offset = 0;
  std::array<Axis, kTapAxes> taps;
  Axis channels;
  Axis columns;

  int64_t tap_count() const { return taps[0].count * taps[1].count * taps[2].count; }
  int64_t depth() const { return tap_count() * channels.count; }
  /// Whether a tile kernel can read it as it lies.
  bool has_rows_in_place() const { return tap_count() == 1 && columns.stride == 1 && channels.stride > 0; }
  /// The offset of the tap with this number in row-major order, from the start of the tensor.
  ptrdiff_t tap_offset(int64_t tap) const;
  /// Calls `visit(the first one's offset, rows)` for those of `rows` that belong to each tap.
  template <class Visit>
  void for_each_run(Interval rows, const Visit& visit) const {
    for (int64_t row = rows.begin, end = 0; row < rows.end; row = end) {
      const int64_t tap = row / channels.count;
      end = std::min((tap + 1) * channels.count, rows.end);
      visit(tap_offset(tap) + (row - tap * channels.count) * channels.stride, Interval{row, end});
    }
  }
};

/// Some of the rows of `Weights`.
struct Depths {
  Interval taps;
  Interval channels;

  int64_t size() const { return taps.size() * channels.size(); }
};

/// As in a `Packing`.
struct PanelShape {
  int64_t width;
  int64_t lanes;

  int64_t padded(int64_t columns) const { return divide_up(columns, lanes) * lanes; }
};

/// Writes `depths.size() * shape.padded(columns.size())` elements.
void pack_panels(const float* tensor, const Weights& weights, const Depths& depths, Interval columns,
                 PanelShape shape, float* panels);

}  // namespace inlay::cpu
