#pragma once

// The one model of live bytes: which chunks each node touches, and what they cost. The lifetimes, the order
// search and the tiling all read this model, and ask a `StorageMap` nothing about liveness themselves.
//
// The model's facts hold in any order of the nodes. Given an order, these rules apply:
//   - A chunk is alive from the first node that touches it to the last, or to the end of the run if it is
//     kept. So a node's inputs and outputs are alive together.
//   - A view touches nothing. A reader of the view touches the chunk beneath.
//   - Scratch is alive only while its node runs.
//   - A node that is the last to touch a chunk may write over it, and then needs so many bytes less.

#include <vector>

#include "inlay/mem/footprint.h"

namespace inlay::mem {

struct LiveModel {
  /// What the model knows of a value.
  struct Tensor {
    ChunkId chunk = 0;
    /// The value's bytes must stay as they are to the end of the run.
    bool kept = false;
    bool is_view = false;
  };

  /// What the model knows of a chunk.
  struct Allocation {
    CompNode comp_node;
    bool is_in_arena = false;
    /// The chunk's footprint.
    size_t bytes = 0;
  };

  /// An overwrite that is not decided yet: it happens if the node is the last to touch the input's chunk.
  struct Overwrite {
    ValueId input = 0;
    size_t saved_bytes = 0;
  };

  /// What the model knows of a node.
  struct Access {
    /// The inputs that the node needs, with repeats, and all of its outputs.
    std::vector<ValueId> reads;
    std::vector<ValueId> writes;
    CompNode comp_node;
    /// The node's output views `reads[0]`, and no kernel runs.
    bool is_view = false;
    size_t scratch_bytes = 0;
    /// The largest saving comes first. Only one of them counts.
    std::vector<Overwrite> overwrites;
    /// For a concat whose parts are not placed yet, the bytes of its result that its inputs already hold.
    size_t part_bytes = 0;

    /// Makes the node read or write `replacement` wherever it had `value`.
    void replace(ValueId value, ValueId replacement);
  };

  /// By `ValueId`, by `ChunkId` and by node.
  std::vector<Tensor> tensors;
  std::vector<Allocation> chunks;
  std::vector<Access> nodes;

  /// Calls `visit(chunk, is_written)` for each chunk that the node touches. A chunk may come more than once.
  template <class Visit>
  void for_each_touch(size_t node, const Visit& visit) const {
    const Access& access = nodes[node];
    if (access.is_view) return;
    for (const ValueId id : access.writes) visit(tensors[id].chunk, true);
    for (const ValueId id : access.reads) visit(tensors[id].chunk, false);
  }

  /// By chunk, whether any value in it is kept.
  std::vector<bool> kept_chunks() const;

  /// The footprint of the chunk that the value lies in.
  size_t chunk_bytes(ValueId id) const { return chunks[tensors[id].chunk].bytes; }
  /// The same, but 0 for a view, which adds no bytes.
  size_t own_bytes(ValueId id) const { return tensors[id].is_view ? 0 : chunk_bytes(id); }

  /// Adds a value like `original`, which gets a new chunk unless it is a view.
  ValueId add_copy_of(ValueId original);
  /// Moves each view into the chunk of its input. Call it after `Access::replace`.
  void follow_views();
};

/// Who touches what, with all sizes left at 0. That is enough for lifetimes.
LiveModel model_accesses(const Program& program, const StorageMap& storage);

/// The model of exactly the sharing that `storage` has.
LiveModel model_live_bytes(const Program& program, const StorageMap& storage, const SizeRules& rules);

/// Adds the overwrites that `forward_overwrites` will grant in any order that makes their node the last
/// reader. `storage` is the one that the model was made from, and has no overwrites yet.
void add_possible_overwrites(LiveModel& model, const Program& program, const StorageMap& storage);

}  // namespace inlay::mem
