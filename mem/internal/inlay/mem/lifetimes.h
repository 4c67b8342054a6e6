#pragma once

// The rules of `LiveModel`, applied to the nodes in the order in which they are listed.

#include <algorithm>
#include <functional>
#include <limits>

#include "inlay/mem/live_model.h"
#include "inlay/mem/timeline.h"

namespace inlay::mem {

/// When a chunk is needed, counting the reads through all its views.
struct ChunkUse {
  static constexpr size_t kNeverWritten = std::numeric_limits<size_t>::max();

  /// The first step that writes the chunk. No step writes a constant.
  size_t first_step = kNeverWritten;
  /// The last step of the chunk's own queue that writes or reads it.
  size_t last_own_step = 0;
  /// From this position on, the chunk's own queue knows that the readers on other queues have finished.
  size_t others_done = 0;
  bool kept = false;

  /// The position at which the chunk's bytes are free, in a sequence of `steps` steps.
  size_t end_step(size_t steps) const { return kept ? steps : std::max(last_own_step + 1, others_done); }
  /// Whether anything needs the chunk after `step`, or may be reading it on another queue meanwhile.
  bool outlives(size_t step) const { return kept || last_own_step > step || others_done > step; }
};

/// By `ChunkId`. Without a timeline, all steps count as one queue.
std::vector<ChunkUse> find_chunk_uses(const LiveModel& model, const Timeline* timeline = nullptr);
std::vector<ChunkUse> find_chunk_uses(const Program& program, const StorageMap& storage,
                                      const Timeline& timeline);

/// Sets each chunk's `first_step` and `end_step`.
StorageMap assign_lifetimes(const Program& program, StorageMap storage, const Timeline& timeline);

/// The live bytes of all arenas together.
struct LiveBytes {
  /// Just before each step, with one more entry for the end of the run.
  std::vector<size_t> before;
  /// While each step runs, with its scratch.
  std::vector<size_t> during;
};

LiveBytes count_live_bytes(const LiveModel& model, std::span<const ChunkUse> uses);

/// For each step, the sum of `bytes_of` over the chunks whose assigned lifetimes include the step.
std::vector<size_t> live_bytes(std::span<const Chunk> chunks, size_t steps,
                               const std::function<size_t(const Chunk&)>& bytes_of);

}  // namespace inlay::mem
