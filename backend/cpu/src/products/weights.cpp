#include "products/weights.h"

#include <algorithm>

namespace inlay::cpu {

ptrdiff_t Weights::tap_offset(int64_t tap) const {
  ptrdiff_t sum = offset;
  for (size_t axis = kTapAxes; tap > 0; tap /= taps[axis].count) {
    --axis;
    sum += tap % taps[axis].count * taps[axis].stride;
  }
  return sum;
}

void pack_panels(const float* tensor, const Weights& weights, const Depths& depths, Interval columns,
                 PanelShape shape, float* panels) {
  const Weights::Axis rows{depths.channels.size(), weights.channels.stride};
  for (int64_t column = columns.begin; column < columns.end; column += shape.width) {
    const int64_t count = std::min(shape.width, columns.end - column);
    const ptrdiff_t corner = depths.channels.begin * rows.stride + column * weights.columns.stride;
    for (int64_t tap = depths.taps.begin; tap < depths.taps.end; ++tap) {
      fill_panel(tensor + weights.tap_offset(tap) + corner, rows.count, rows.stride, count,
                 weights.columns.stride, shape.padded(count), panels);
      panels += rows.count * shape.padded(count);
    }
  }
}

}  // namespace inlay::cpu
