#pragma once

// Decides which steps of a range can run in one loop, and turns those steps into stages.

#include "tiling_graph.h"
#include "timing.h"

namespace inlay::plan {

/// The steps [first, end), to be tiled along an axis group.
struct LoopRange {
  size_t group = 0;
  size_t first = 0;
  size_t end = 0;

  auto operator<=>(const LoopRange&) const = default;
};

struct LoopPartition {
  /// The range's steps that run before the loop, inside it and after it, each list in order. A view that is
  /// read both inside the loop and after it is in both of those lists.
  std::vector<size_t> before;
  std::vector<size_t> inside;
  std::vector<size_t> after;
  /// One for each step of `inside`.
  std::vector<Stage> stages;
};

LoopPartition partition_range(const TilingGraph& graph, const LoopRange& range);

/// Pairs each whole result of the loop with each tiled input that has the same dtype and shape. `is_safe`
/// then tells whether a timing lets the result overwrite that input.
std::vector<Overwrite> find_overwrites(const TilingGraph& graph, const LoopRange& range,
                                       const LoopPartition& partition);

}  // namespace inlay::plan
