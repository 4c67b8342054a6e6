#pragma once

// A program in its order, with the numbers that the search for a tiling asks for again and again.
//
// A "row" is a position on a tiled axis, and a tile is a run of rows. Sizes are upper bounds.

#include <limits>
#include <memory>

#include "heap_charge.h"
#include "inlay/mem/lifetimes.h"
#include "inlay/plan/draft.h"
#include "inlay/plan/options.h"

namespace inlay::plan {

struct TilingGraph {
  static constexpr size_t kNone = std::numeric_limits<size_t>::max();

  /// An axis along which an operator can be tiled.
  struct TileAxis {
    Split split;
    /// The number of rows along the axis.
    int64_t extent = 0;
    /// Tiles start at multiples of this many rows.
    int64_t alignment = 1;
    /// The distance in memory from one row to the next, in elements.
    int64_t row_stride = 1;
    /// The axis group that this axis belongs to.
    size_t group = kNone;
    /// The rows that this operator produces while each other operator of the group produces its own `unit`.
    int64_t unit = 1;
  };

  /// What a step of a body is to the outer loop around it.
  struct OuterTile {
    /// Its `unit` is the rows of a tile.
    TileAxis axis;
    /// Where the tile would lie in its line buffer, or for a view in the line buffer beneath.
    std::optional<Region> region;
  };

  /// What the search knows of a node besides its use of memory.
  struct Operation {
    std::vector<TileAxis> tile_axes;
    Forwarding forwarding;
    bool has_side_effects = false;
    bool writes_any_strides = false;
    /// The step is one reader's own copy, and joins an axis group only through that reader.
    bool follows_reader = false;
    double flops = 0;
    double moved_bytes = 0;
    /// Null but in the body of an outer loop.
    std::shared_ptr<const OuterTile> outer;
  };

  struct Tensor {
    /// The bytes of all elements, whether or not they lie in an arena.
    size_t bytes = 0;
    /// The step that writes the tensor, and the steps that read it, in order.
    size_t producer = kNone;
    std::vector<size_t> readers;
  };

  /// Its nodes are the steps, in order.
  Program program;
  /// By step.
  std::vector<Operation> operations;
  /// By value.
  std::vector<Tensor> tensors;
  /// What each step reads, which steps are views, and what each tensor costs; from `mem::relax`.
  mem::LiveModel memory;
  int threads = 1;
  /// The number of steps that repeat an earlier step.
  size_t rematerialised = 0;

  // `update` derives the members below, each tensor's producer and readers, and each axis's group and unit.

  /// By chunk of `memory`.
  std::vector<mem::ChunkUse> uses;
  /// The live bytes if no step is tiled.
  mem::LiveBytes live;
  /// By group, the steps that have an axis in it, in order. An axis group is a set of tile axes that input
  /// windows connect, such as the height axes of a chain of convolutions. It has at most one axis of a step.
  std::vector<std::vector<size_t>> axis_groups;
  HeapCharge charge;

  /// Must be called after each change to the steps.
  void update();

  const std::vector<ValueId>& reads(size_t step) const { return memory.nodes[step].reads; }
  bool is_view(size_t step) const { return memory.nodes[step].is_view; }
  /// When the chunk that holds the tensor is needed.
  const mem::ChunkUse& use_of(ValueId id) const { return uses[memory.tensors[id].chunk]; }

  /// The step's axis in the group, or null.
  const TileAxis* axis_in(size_t step, size_t group) const;
  /// Whether, in a loop along the group, the step can read each tile of the tensor as soon as it is produced.
  /// Otherwise the step needs the tensor whole.
  bool reads_by_tile(size_t step, ValueId id, size_t group) const;

  // These two are for the body of an outer loop.

  /// Whether the tensor is read after the outer loop, and so has no line buffer.
  bool is_whole_result(ValueId id) const;
  /// Whether the step's tile could be written over the tensor's, as far as their layouts go.
  bool may_lie_over(size_t step, ValueId id) const;
};

TilingGraph make_tiling_graph(const Draft& draft, const GraphOptions& options);

}  // namespace inlay::plan
