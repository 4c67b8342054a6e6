#pragma once

// Nested loops that step through a few strided tensors together, without allocating.

#include <algorithm>
#include <array>
#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <cstdint>

#include "indexing/interval.h"
#include "inlay/core/layout.h"
#include "inlay/core/parallel.h"

namespace inlay::cpu {

template <size_t kTensors>
struct BasicLoop {
  int64_t extent = 1;
  /// In bytes, for each tensor that takes part.
  std::array<ptrdiff_t, kTensors> step{};

  /// Moves the tensors' addresses or offsets.
  template <class Place>
  void advance(std::array<Place, kTensors>& places, int64_t steps) const {
    for (size_t i = 0; i < kTensors; ++i) places[i] += step[i] * steps;
  }
};

/// The distance in bytes between neighbours on an axis.
inline ptrdiff_t byte_step(const TensorLayout& layout, size_t axis) {
  return layout.stride[axis] * static_cast<ptrdiff_t>(layout.dtype.size());
}

template <size_t kTensors>
class BasicWalk {
 public:
  using Loop = BasicLoop<kTensors>;

  /// The axes [first, last) of layouts that have the same extents there, in row-major order.
  static BasicWalk over(std::initializer_list<const TensorLayout*> layouts, size_t first, size_t last);
  /// All their axes but one, on which the extents may differ.
  static BasicWalk around(std::initializer_list<const TensorLayout*> layouts, size_t axis);

  /// Adds an innermost loop, joined with the one before if every tensor steps evenly through both.
  void add(const Loop& loop);
  /// The same positions, in the order in which one of the tensors lies in memory.
  BasicWalk in_memory_order(size_t tensor) const;

  /// These return a loop of extent 1 if the walk has no such loop.
  Loop innermost() const { return loops_.empty() ? Loop() : loops_.back(); }
  Loop take_innermost();
  /// Removes the loop in which `tensor` moves least, if it moves by less than `limit` bytes there.
  Loop take_finest(size_t tensor, ptrdiff_t limit);

  size_t depth() const { return loops_.size(); }
  int64_t count() const;

  /// Moves addresses from the first position to this one.
  void advance(std::array<std::byte*, kTensors>& addresses, int64_t position) const;

  /// Calls `body(offsets)` for the positions [first, last).
  template <class Body>
  void for_each(int64_t first, int64_t last, const Body& body) const {
    if (first >= last) return;
    Index index;
    Offsets at = seek(first, index);
    for (int64_t left = last - first; body(at), --left > 0;) step(index, at);
  }
  template <class Body>
  void for_each(const Body& body) const {
    for_each(0, count(), body);
  }

 private:
  // Two shapes' axes, each split where the other's are.
  static constexpr size_t kMaxDepth = 2 * TensorShape::MAX_NDIM;
  using Index = std::array<int64_t, kMaxDepth>;
  using Offsets = std::array<ptrdiff_t, kTensors>;

  Offsets seek(int64_t position, Index& index) const;

  void step(Index& index, Offsets& at) const {
    for (size_t level = loops_.size(); level-- > 0;) {
      const Loop& loop = loops_[level];
      if (++index[level] < loop.extent) return loop.advance(at, 1);
      index[level] = 0;
      loop.advance(at, 1 - loop.extent);
    }
  }

  boost::container::static_vector<Loop, kMaxDepth> loops_;
};

/// Enough for all kernels that have no formula.
inline constexpr size_t kFewTensors = 4;
using Offsets = std::array<ptrdiff_t, kFewTensors>;
using Loop = BasicLoop<kFewTensors>;
using Walk = BasicWalk<kFewTensors>;

/// Shares [0, count) among threads as calls of `body(first, last)`. `cost` is the work of one position,
/// counted in elements copied.
template <class Body>
void parallel_ranges(int threads, int64_t count, int64_t cost, const Body& body) {
  constexpr int64_t kLeastTaskCost = int64_t{1} << 13;
  const int64_t least = std::max<int64_t>(kLeastTaskCost / std::max<int64_t>(cost, 1), 1);
  const int64_t tasks = threads <= 1 ? 1 : std::clamp<int64_t>(count / least, 1, int64_t{4} * threads);
  const int64_t share = divide_up(count, tasks);
  parallel_for(threads, tasks,
               [&](int64_t task) { body(task * share, std::min(count, (task + 1) * share)); });
}

template <class Body>
void parallel_for_each(int threads, const Walk& walk, int64_t cost, const Body& body) {
  parallel_ranges(threads, walk.count(), cost,
                  [&](int64_t first, int64_t last) { walk.for_each(first, last, body); });
}

/// Cuts `run`, a loop inside `walk`, into tiles of up to `tile` positions, and calls `body(offsets, length)`
/// for each. `cost` is that of one position of `run`.
template <class Body>
void parallel_tiles(int threads, const Walk& walk, const Loop& run, int64_t tile, int64_t cost,
                    const Body& body) {
  const int64_t tiles = divide_up(run.extent, tile);
  const int64_t tile_cost = std::min(tile, run.extent) * cost;
  parallel_ranges(threads, walk.count() * tiles, tile_cost, [&](int64_t first, int64_t last) {
    if (first >= last) return;
    int64_t start = first % tiles * tile;
    int64_t left = last - first;
    walk.for_each(first / tiles, (last - 1) / tiles + 1, [&](const Offsets& base) {
      for (; start < run.extent && left > 0; start += tile, --left) {
        Offsets at = base;
        run.advance(at, start);
        body(at, std::min(tile, run.extent - start));
      }
      start = 0;
    });
  });
}

}  // namespace inlay::cpu
