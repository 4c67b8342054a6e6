#pragma once

#include "loop_partition.h"

namespace inlay::plan {

struct LoopChoice {
  LoopRange range;
  TileSize tile_size;
};

/// The graph's program with a `LoopOp` for each choice. The choices are in order, and their ranges disjoint.
Program build_loops(const TilingGraph& graph, std::span<const LoopChoice> choices, BoundMethod bound_method);

}  // namespace inlay::plan
