#include "walk.h"

#include <cstdlib>

namespace inlay::cpu {
namespace {

Loop loop_on(std::initializer_list<const TensorLayout*> layouts, size_t axis) {
  Loop loop{(*layouts.begin())->extent(axis)};
  size_t tensor = 0;
  for (const TensorLayout* layout : layouts) loop.step[tensor++] = byte_step(*layout, axis);
  return loop;
}

}  // namespace

Walk Walk::over(std::initializer_list<const TensorLayout*> layouts, size_t first, size_t last) {
  Walk walk;
  for (size_t axis = first; axis < last; ++axis) walk.add(loop_on(layouts, axis));
  return walk;
}

Walk Walk::around(std::initializer_list<const TensorLayout*> layouts, size_t axis) {
  Walk walk = over(layouts, 0, axis);
  for (size_t later = axis + 1; later < (*layouts.begin())->ndim; ++later) walk.add(loop_on(layouts, later));
  return walk;
}

void Walk::add(const Loop& loop) {
  if (loop.extent == 1) return;
  bool joins = depth_ > 0;
  for (size_t i = 0; joins && i < loop.step.size(); ++i) {
    joins = loops_[depth_ - 1].step[i] == loop.step[i] * loop.extent;
  }
  if (joins) {
    loops_[depth_ - 1] = {loops_[depth_ - 1].extent * loop.extent, loop.step};
  } else {
    loops_[depth_++] = loop;
  }
}

Walk Walk::in_memory_order(size_t tensor) const {
  std::array<Loop, kMaxDepth> sorted = loops_;
  std::sort(
      sorted.begin(), sorted.begin() + static_cast<ptrdiff_t>(depth_),
      [&](const Loop& a, const Loop& b) { return std::abs(a.step[tensor]) > std::abs(b.step[tensor]); });
  Walk walk;
  for (size_t level = 0; level < depth_; ++level) walk.add(sorted[level]);
  return walk;
}

Loop Walk::take_finest(size_t tensor, ptrdiff_t limit) {
  size_t finest = depth_;
  for (size_t level = 0; level < depth_; ++level) {
    const ptrdiff_t distance = std::abs(loops_[level].step[tensor]);
    if (distance == 0 || distance >= limit) continue;
    finest = level;
    limit = distance;
  }
  if (finest == depth_) return {};
  const Loop taken = loops_[finest];
  for (--depth_; finest < depth_; ++finest) loops_[finest] = loops_[finest + 1];
  return taken;
}

int64_t Walk::count() const {
  int64_t count = 1;
  for (size_t level = 0; level < depth_; ++level) count *= loops_[level].extent;
  return count;
}

Offsets Walk::seek(int64_t position, Index& index) const {
  Offsets at{};
  for (size_t level = depth_; level-- > 0;) {
    const Loop& loop = loops_[level];
    index[level] = position % loop.extent;
    position /= loop.extent;
    for (size_t i = 0; i < at.size(); ++i) at[i] += index[level] * loop.step[i];
  }
  return at;
}

}  // namespace inlay::cpu
