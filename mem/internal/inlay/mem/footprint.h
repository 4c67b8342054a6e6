#pragma once

// What a chunk costs an arena.

#include "inlay/mem/storage.h"

namespace inlay::mem {

struct SizeRules {
  /// Replaces each comp node's own alignment.
  std::optional<size_t> alignment;
  BoundMethod bound_method = BoundMethod::kTight;
  /// Whether a chunk also pays for its device's padding and for rounding up to the alignment.
  bool padded = true;

  size_t alignment_on(CompNode comp_node) const;
};

/// Whether the planner gives the chunk a place in an arena, and so counts its bytes while it is alive.
inline bool is_in_arena(const Chunk& chunk) { return chunk.storage == StorageClass::kStatic; }

/// The bytes that the chunk takes of its arena; 0 for a chunk outside the arenas.
size_t footprint(const Chunk& chunk, const SizeRules& rules);

/// The chunk for the scratch of the node's kernel, if the kernel needs any. Its lifetime is not set.
std::optional<Chunk> scratch_of(const Node& node, const SizeRules& rules);

}  // namespace inlay::mem
