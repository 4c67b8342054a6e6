#include "indexing/walk.h"

#include <cstdlib>

#include "indexing/slots.h"

namespace inlay::cpu {
namespace {

template <size_t kTensors>
BasicLoop<kTensors> loop_on(std::initializer_list<const TensorLayout*> layouts, size_t axis) {
  BasicLoop<kTensors> loop{(*layouts.begin())->extent(axis)};
  size_t tensor = 0;
  for (const TensorLayout* layout : layouts) loop.step[tensor++] = byte_step(*layout, axis);
  return loop;
}

}  // namespace

template <size_t kTensors>
auto BasicWalk<kTensors>::over(std::initializer_list<const TensorLayout*> layouts, size_t first, size_t last)
    -> BasicWalk {
  BasicWalk walk;
  for (size_t axis = first; axis < last; ++axis) walk.add(loop_on<kTensors>(layouts, axis));
  return walk;
}

template <size_t kTensors>
auto BasicWalk<kTensors>::around(std::initializer_list<const TensorLayout*> layouts, size_t axis)
    -> BasicWalk {
  BasicWalk walk = over(layouts, 0, axis);
  for (size_t later = axis + 1; later < (*layouts.begin())->ndim; ++later)
    walk.add(loop_on<kTensors>(layouts, later));
  return walk;
}

template <size_t kTensors>
void BasicWalk<kTensors>::add(const Loop& loop) {
  if (loop.extent == 1) return;
  const auto continues = [&](ptrdiff_t outer, ptrdiff_t inner) { return outer == inner * loop.extent; };
  if (!loops_.empty() && std::ranges::equal(loops_.back().step, loop.step, continues)) {
    loops_.back() = {loops_.back().extent * loop.extent, loop.step};
  } else {
    loops_.push_back(loop);
  }
}

template <size_t kTensors>
auto BasicWalk<kTensors>::in_memory_order(size_t tensor) const -> BasicWalk {
  auto sorted = loops_;
  std::ranges::sort(sorted, std::greater(), [&](const Loop& loop) { return std::abs(loop.step[tensor]); });
  BasicWalk walk;
  for (const Loop& loop : sorted) walk.add(loop);
  return walk;
}

template <size_t kTensors>
auto BasicWalk<kTensors>::take_innermost() -> Loop {
  const Loop taken = innermost();
  if (!loops_.empty()) loops_.pop_back();
  return taken;
}

template <size_t kTensors>
auto BasicWalk<kTensors>::take_finest(size_t tensor, ptrdiff_t limit) -> Loop {
  const auto distance = [&](const Loop& loop) {
    return loop.step[tensor] == 0 ? PTRDIFF_MAX : std::abs(loop.step[tensor]);
  };
  const auto finest = std::ranges::min_element(loops_, {}, distance);
  if (finest == loops_.end() || distance(*finest) >= limit) return {};
  const Loop taken = *finest;
  loops_.erase(finest);
  return taken;
}

template <size_t kTensors>
int64_t BasicWalk<kTensors>::count() const {
  int64_t count = 1;
  for (const Loop& loop : loops_) count *= loop.extent;
  return count;
}

template <size_t kTensors>
void BasicWalk<kTensors>::advance(std::array<std::byte*, kTensors>& addresses, int64_t position) const {
  for (auto loop = loops_.rbegin(); position > 0; position /= loop++->extent)
    loop->advance(addresses, position % loop->extent);
}

template <size_t kTensors>
auto BasicWalk<kTensors>::seek(int64_t position, Index& index) const -> Offsets {
  Offsets at{};
  for (size_t level = loops_.size(); level-- > 0; position /= loops_[level].extent) {
    index[level] = position % loops_[level].extent;
    loops_[level].advance(at, index[level]);
  }
  return at;
}

template class BasicWalk<kFewTensors>;
template class BasicWalk<kMaxSlots>;

}  // namespace inlay::cpu
