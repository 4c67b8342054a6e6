#include "indexing/slots.h"

namespace inlay::cpu {

SlottedTensors::SlottedTensors(const TensorND& output) {
  for (const size_t extent : output.shape().extents()) axes.push_back({static_cast<int64_t>(extent)});
  put(0, output);
}

void SlottedTensors::put(size_t slot, const TensorND& tensor, size_t trailing_axes) {
  const TensorLayout& layout = tensor.layout();
  origin[slot] = tensor.raw_ptr();
  const size_t first = axes.size() - trailing_axes - layout.ndim;
  for (size_t axis = 0; axis < layout.ndim; ++axis) {
    if (layout[axis] == 1) continue;
    axes[first + axis].step[slot] = byte_step(layout, axis);
  }
}

}  // namespace inlay::cpu
