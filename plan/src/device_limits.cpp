#include "device_limits.h"

#include <fmt/format.h>

#include <algorithm>

#include "inlay/core/accelerator.h"
#include "inlay/core/error.h"

namespace inlay::plan {

void check_capacities(const exec::Plan& plan, const GraphOptions& options) {
  const exec::Schedule& schedule = plan.schedule;
  for (const exec::Arena& arena : schedule.arenas) {
    const size_t capacity =
        std::min(arena.comp_node.device().traits().capacity.value_or(SIZE_MAX),
                 arena.comp_node.is_host() ? SIZE_MAX : options.device_memory_limit.value_or(SIZE_MAX));
    // All streams of an accelerator count together.
    const Accelerator* const accelerator = Accelerator::of(arena.comp_node);
    const auto counts = [&](CompNode node) {
      return accelerator ? share_memory(node, arena.comp_node) : node == arena.comp_node;
    };
    size_t needed = accelerator ? accelerator->limits().own_bytes : 0;
    for (const exec::Arena& other : schedule.arenas) needed += counts(other.comp_node) ? other.bytes : 0;
    for (ChunkId id = 0; id < schedule.chunks.size(); ++id) {
      const Chunk& chunk = schedule.chunks[id];
      const bool stays = (chunk.storage == StorageClass::kPersistent && !plan.residency.streams(id)) ||
                         (chunk.storage == StorageClass::kState && accelerator);
      if (stays && counts(chunk.comp_node)) needed += chunk.size.value_or(0);
    }
    if (needed <= capacity) continue;
    throw NotEnoughMemory(
        fmt::format("the plan needs {} bytes on {} ({} of them for the arena), which has {}", needed,
                    arena.comp_node.to_string(), arena.bytes, capacity),
        needed);
  }
}

std::optional<OversizedChunk> find_oversized_chunk(const Draft& draft) {
  for (const Chunk& chunk : draft.storage.chunks) {
    const Accelerator* const device = Accelerator::of(chunk.comp_node);
    if (!device || chunk.storage != StorageClass::kStatic || chunk.size <= device->limits().largest_buffer)
      continue;
    const size_t largest = device->limits().largest_buffer;
    return OversizedChunk{fmt::format("'{}' takes {} bytes and a buffer of {} has at most {}",
                                      chunk.value ? draft.program.values[*chunk.value].name : "scratch",
                                      chunk.size.value(), chunk.comp_node.to_string(), largest),
                          largest};
  }
  return std::nullopt;
}

// All that ends above a border moves by one distance, so buffers that were apart stay apart.
void keep_off_borders(std::span<const mem::Buffer> buffers, std::span<int64_t> offsets, int64_t period,
                      int64_t alignment) {
  const int64_t largest = period % alignment == 0 ? period : period - alignment;
  for (int64_t border = period;; border += period) {
    const auto ends_above = [&](size_t i) { return offsets[i] + buffers[i].size > border; };
    int64_t lowest = border;
    bool has_more = false;
    for (size_t i = 0; i < buffers.size(); ++i) {
      has_more = has_more || ends_above(i);
      if (ends_above(i) && buffers[i].size <= largest) lowest = std::min(lowest, offsets[i]);
    }
    if (!has_more) return;
    const int64_t distance = (border - lowest + alignment - 1) / alignment * alignment;
    for (size_t i = 0; i < buffers.size(); ++i) offsets[i] += ends_above(i) ? distance : 0;
  }
}

}  // namespace inlay::plan
