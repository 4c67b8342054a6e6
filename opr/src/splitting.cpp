#include "splitting.h"

#include <bit>

#include "inlay/core/dim_analysis.h"

namespace inlay::opr {
namespace {

// For an input of which only the run can tell whether it is repeated. If it can be only where the output is
// short, as on the levels of a feature pyramid, tiles of that length will do: the first holds both whole.
bool add_window_for_short_repeats(Split& split, size_t input, size_t axis, const Dim& extent,
                                  const Dim& output_extent) {
  // Longer tiles would force long ones on the whole loop.
  constexpr int64_t kMostRepeats = 64;
  // A constant axis may be cut into packed slices, whose kernels expect operands of constant extents.
  if (output_extent.is_constant()) return false;
  const std::optional<int64_t> repeats = upper_bound_where_one(output_extent, extent);
  if (!repeats || *repeats > kMostRepeats) return false;
  const auto rows = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*repeats)));
  if (split.windows.size() <= input) split.windows.resize(input + 1);
  split.windows[input] = InputWindow{.axis = axis, .step = rows, .divisor = rows};
  return true;
}

}  // namespace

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
    if (!add_broadcast_window(split, input, own_axis, shape[own_axis], output[axis]) &&
        !add_window_for_short_repeats(split, input, own_axis, shape[own_axis], output[axis]))
      return false;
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
