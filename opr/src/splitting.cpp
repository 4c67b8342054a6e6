#include "splitting.h"

namespace inlay::opr {

bool add_broadcast_window(Split& split, size_t input, size_t axis, const Dim& extent,
                          const Dim& output_extent) {
  if (extent != output_extent) return extent == 1;
  if (split.windows.size() <= input) split.windows.resize(input + 1);
  split.windows[input] = InputWindow{axis};
  return true;
}

bool add_broadcast_windows(Split& split, std::span<const VarType> inputs, size_t first, size_t end,
                           const Dims& output, size_t axis) {
  for (size_t input = first; input < end; ++input) {
    const Dims& shape = inputs[input].shape;
    if (axis + shape.size() < output.size()) continue;
    const size_t own_axis = axis + shape.size() - output.size();
    if (!add_broadcast_window(split, input, own_axis, shape[own_axis], output[axis])) return false;
  }
  return true;
}

std::vector<Split> split_free_axes(std::span<const VarType> inputs, size_t count, const Dims& output,
                                   const std::function<bool(size_t axis)>& is_free) {
  std::vector<Split> splits;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    Split split{axis};
    if (is_free(axis) && add_broadcast_windows(split, inputs, 0, count, output, axis))
      splits.push_back(std::move(split));
  }
  return splits;
}

}  // namespace inlay::opr
