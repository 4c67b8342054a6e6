#include "launch/walk.h"

#include <algorithm>
#include <cstdlib>

namespace inlay::opencl {

int64_t stride_of(const TensorLayout& layout, size_t axis) {
  return layout[axis] == 1 || layout.is_empty() ? 0 : layout.stride[axis];
}

Axes axes_of(const TensorLayout& layout) {
  Axes axes;
  for (size_t axis = 0; axis < layout.ndim; ++axis)
    axes.push_back({layout.extent(axis), {stride_of(layout, axis)}});
  return axes;
}

void put_strides(Axes& axes, size_t slot, const TensorLayout& layout, size_t trailing_axes) {
  const size_t first = axes.size() - trailing_axes - layout.ndim;
  for (size_t axis = 0; axis < layout.ndim; ++axis) axes[first + axis].steps[slot] = stride_of(layout, axis);
}

Axes in_order_of_slot_0(Axes axes) {
  std::ranges::sort(axes, std::greater(), [](const Axis& axis) { return std::abs(axis.steps[0]); });
  return axes;
}

Walk::Walk(const Axes& all, const Slots& start) : origin(start) {
  for (const Axis& axis : all) add(axis);
}

void Walk::add(const Axis& axis) {
  if (axis.extent == 1) return;
  const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * axis.extent; };
  if (!axes.empty() && std::ranges::equal(axes.back().steps, axis.steps, continues)) {
    axes.back() = {axes.back().extent * axis.extent, axis.steps};
  } else {
    axes.push_back(axis);
  }
}

void Walk::skip(const Axis& axis, int64_t positions) {
  for (size_t slot = 0; slot < kMostSlots; ++slot) origin[slot] += axis.steps[slot] * positions;
}

int64_t Walk::count() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  return count;
}

}  // namespace inlay::opencl
