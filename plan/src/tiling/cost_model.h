#pragma once

// The cost model. It knows no machine, so that a plan is the same everywhere.

#include <functional>

#include "loop_partition.h"
#include "rereads.h"

namespace inlay::plan {

struct Cost {
  /// The peak of live bytes in the arenas.
  size_t bytes = 0;
  double nanoseconds = 0;
  Rereads rereads;
};

/// The cost of a step that is not tiled.
Cost step_cost(const TilingGraph& graph, size_t step);
/// The time of the steps [first, end) if none is tiled.
double untiled_nanoseconds(const TilingGraph& graph, size_t first, size_t end);

/// Estimates one loop at several tile sizes. The constructor does the work that all sizes share.
class LoopCostModel {
 public:
  LoopCostModel(const TilingGraph& graph, const LoopRange& range, const LoopPartition& partition);

  /// The bytes of the tensors that are held whole, if none is written over another.
  size_t whole_bytes() const { return whole_bytes_; }
  /// The time of the range's steps that run before and after the loop.
  double outside_nanoseconds() const { return outside_nanoseconds_; }
  /// A lower bound on `Cost::bytes` at every tile size.
  size_t least_bytes() const;
  /// The cost of the whole range, with its steps before and after the loop. Absent if this tile size would
  /// slice packed weights too narrowly.
  std::optional<Cost> estimate(const TileSize& tile_size) const;

 private:
  struct StageCost {
    double nanoseconds = 0;
    double nanoseconds_per_tile = 0;
    /// Whether the tiled axis is the outermost in memory, so that a tile is contiguous.
    bool is_outermost = true;
    bool tiles_weights = false;
    /// Of the weights that each tile reads whole.
    size_t weight_bytes = 0;
  };

  bool dies_in_loop(ValueId id) const;
  size_t overwritten_bytes(const std::function<bool(const Overwrite&)>& is_granted) const;

  const TilingGraph& graph_;
  LoopRange range_;
  const LoopPartition& partition_;
  std::vector<StageCost> stage_costs_;
  double outside_nanoseconds_ = 0;
  /// The bytes of the tensors that are held whole while the loop runs.
  size_t whole_bytes_ = 0;
  std::vector<Overwrite> overwrites_;
};

}  // namespace inlay::plan
