#pragma once

#include <functional>
#include <limits>

#include "inlay/mem/storage.h"
#include "inlay/mem/timeline.h"

namespace inlay::mem {

/// When a chunk is needed, counting the reads through all its views.
struct ChunkUse {
  size_t first_step = std::numeric_limits<size_t>::max();
  /// The last step of its own queue that writes or reads it.
  size_t last_own_step = 0;
  /// From this position on, its own queue knows that the readers on other queues have finished.
  size_t others_done = 0;
  bool kept = false;
};

/// By `ChunkId`.
std::vector<ChunkUse> find_chunk_uses(const Program& program, const StorageMap& storage,
                                      const Timeline& timeline);

/// Sets each chunk's steps. An operator's inputs and outputs are alive together.
StorageMap assign_lifetimes(const Program& program, StorageMap storage, const Timeline& timeline);

/// For each step, the sum of `bytes_of` over the chunks that are alive then.
std::vector<size_t> live_bytes(std::span<const Chunk> chunks, size_t steps,
                               const std::function<size_t(const Chunk&)>& bytes_of);

}  // namespace inlay::mem
