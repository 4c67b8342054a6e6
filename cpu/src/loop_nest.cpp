#include "loop_nest.h"

#include <algorithm>

namespace inlay::cpu {

void LoopNest::append(const LoopAxis& axis) {
  if (axis.extent == 1) return;
  const auto continues = [&](ptrdiff_t outer, ptrdiff_t inner) { return outer == inner * axis.extent; };
  if (!axes_.empty() && std::ranges::equal(axes_.back().strides, axis.strides, continues)) {
    axes_.back() = {axes_.back().extent * axis.extent, axis.strides};
  } else {
    axes_.push_back(axis);
  }
}

LoopAxis LoopNest::take_innermost() {
  if (axes_.empty()) return {};
  const LoopAxis innermost = axes_.back();
  axes_.pop_back();
  return innermost;
}

int64_t LoopNest::count() const {
  int64_t count = 1;
  for (const LoopAxis& axis : axes_) count *= axis.extent;
  return count;
}

void LoopNest::advance(Addresses& addresses, int64_t iteration) const {
  for (size_t i = axes_.size(); iteration > 0; iteration /= axes_[i].extent) {
    --i;
    axes_[i].advance(addresses, iteration % axes_[i].extent);
  }
}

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
    axes[first + axis].strides[slot] = layout.stride[axis] * static_cast<ptrdiff_t>(layout.dtype.size());
  }
}

}  // namespace inlay::cpu
