#pragma once

#include <set>

#include "tiling_graph.h"

namespace inlay::plan {

struct CopiedMasks {
  /// It still has the original steps, for pruning to remove.
  Program program;
  /// The results of the copied steps.
  std::set<ValueId> copies;
  /// The copied steps that repeat work.
  size_t repeats = 0;
};

/// A mask, here, is any tensor that cheap steps make from far smaller ones or from the caller's: a causal
/// mask, a position bias, a table of distances. Each reader of a mask of at least `least_bytes` gets its own
/// copy of those steps just before it, so that its loop can make the mask a tile at a time.
CopiedMasks copy_masks(const TilingGraph& graph, size_t least_bytes);

}  // namespace inlay::plan
