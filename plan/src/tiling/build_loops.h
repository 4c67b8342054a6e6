#pragma once

#include <memory>

#include "loop_partition.h"
#include "rereads.h"

namespace inlay::plan {

struct Tiling;

struct LoopChoice {
  LoopRange range;
  TileSize tile_size;
  /// For an outer loop, which has the smallest tile size: the tiling of its body, from `make_body`.
  std::shared_ptr<const Tiling> body;
};

/// A way to run a program in less memory: some loops, and some rematerialised tensors.
struct Tiling {
  /// The program, including the steps that rematerialise tensors.
  std::shared_ptr<const TilingGraph> graph;
  std::vector<LoopChoice> loops;
  /// Both are estimates. The time is a multiple of the untiled program's.
  size_t bytes = 0;
  double relative_time = 1;
  /// For each loop.
  std::vector<Rereads> rereads;

  /// Both count the bodies of outer loops too.
  size_t count_loops() const;
  size_t count_rematerialised() const;
};

/// The graph's program with a `LoopOp` for each choice. The choices are in order, and their ranges disjoint.
Program build_loops(const TilingGraph& graph, std::span<const LoopChoice> choices, BoundMethod bound_method);

}  // namespace inlay::plan
