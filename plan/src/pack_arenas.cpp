#include <algorithm>
#include <map>

#include "device_limits.h"
#include "inlay/core/accelerator.h"
#include "inlay/mem/colouring.h"
#include "inlay/mem/lifetimes.h"
#include "inlay/mem/pack.h"
#include "passes.h"
#include "size_rules.h"

namespace inlay::plan {
namespace {

size_t alignment_on(CompNode comp_node, const GraphOptions& options) {
  return size_rules(options).alignment_on(comp_node);
}

// As dims, for their checked arithmetic.
int64_t round_up(const Dim& bytes, int64_t alignment) {
  return (ceil_div(bytes, alignment) * alignment).value();
}

// Gives each storage its own range, one after another.
std::vector<int64_t> lay_end_to_end(std::span<const mem::Buffer> buffers, const mem::Colouring& colouring) {
  std::vector<int64_t> alignments(colouring.storage_sizes.size(), 1);
  for (size_t i = 0; i < buffers.size(); ++i) {
    int64_t& alignment = alignments[colouring.storage_of_buffer[i]];
    alignment = std::max(alignment, buffers[i].alignment);
  }
  std::vector<int64_t> starts;
  Dim end = 0;
  for (size_t storage = 0; storage < alignments.size(); ++storage) {
    starts.push_back(round_up(end, alignments[storage]));
    end = Dim(starts.back()) + colouring.storage_sizes[storage];
  }
  std::vector<int64_t> offsets;
  for (const size_t storage : colouring.storage_of_buffer) offsets.push_back(starts[storage]);
  return offsets;
}

std::vector<int64_t> choose_offsets(std::span<const mem::Buffer> buffers, const GraphOptions& options) {
  if (!options.seq_opt.enable_mem_reuse_alloc) {
    mem::Colouring apart;
    for (const mem::Buffer& buffer : buffers) {
      apart.storage_of_buffer.push_back(apart.storage_sizes.size());
      apart.storage_sizes.push_back(buffer.size);
    }
    return lay_end_to_end(buffers, apart);
  }
  if (options.allocator == Allocator::kIntervalColouring)
    return lay_end_to_end(buffers, mem::colour_intervals(buffers));
  return mem::pack(buffers).offsets;
}

exec::Arena pack_arena(CompNode comp_node, const std::vector<mem::Chunk*>& chunks,
                       const GraphOptions& options) {
  exec::Arena arena{.comp_node = comp_node, .alignment = alignment_on(comp_node, options)};
  std::vector<mem::Buffer> buffers;
  for (const mem::Chunk* chunk : chunks) {
    const size_t alignment = std::max(chunk->alignment, alignment_on(comp_node, options));
    arena.alignment = std::max(arena.alignment, alignment);
    buffers.push_back({.lower = static_cast<int64_t>(chunk->first_step),
                       .upper = static_cast<int64_t>(chunk->end_step),
                       .size = static_cast<int64_t>(footprint(*chunk, options)),
                       .alignment = static_cast<int64_t>(alignment)});
  }
  std::vector<int64_t> offsets = choose_offsets(buffers, options);
  if (const Accelerator* const device = Accelerator::of(comp_node)) {
    keep_off_borders(buffers, offsets, static_cast<int64_t>(device->limits().largest_buffer),
                     static_cast<int64_t>(arena.alignment));
  }
  for (size_t i = 0; i < chunks.size(); ++i) {
    chunks[i]->offset = static_cast<size_t>(offsets[i]);
    arena.bytes = std::max(arena.bytes, static_cast<size_t>(offsets[i] + buffers[i].size));
  }
  arena.lower_bound = static_cast<size_t>(mem::lower_bound(buffers));
  return arena;
}

}  // namespace

size_t footprint(const mem::Chunk& chunk, const GraphOptions& options) {
  return mem::footprint(chunk, size_rules(options));
}

Draft pack_arenas(Draft draft, const GraphOptions& options) {
  // An alignment from the options may be less than the elements in a chunk need.
  for (const mem::Binding& binding : draft.storage.bindings) {
    if (binding.kind == mem::Binding::Kind::kNone) continue;
    size_t& alignment = draft.storage.chunks[binding.chunk].alignment;
    alignment = std::max(alignment, binding.region.dtype.size());
  }
  std::map<CompNode, std::vector<mem::Chunk*>> static_chunks;
  for (mem::Chunk& chunk : draft.storage.chunks) {
    std::vector<mem::Chunk*>& on_node = static_chunks[chunk.comp_node];
    if (mem::is_in_arena(chunk) && *chunk.size > 0) on_node.push_back(&chunk);
  }
  for (const auto& [comp_node, chunks] : static_chunks) {
    exec::Arena& arena = draft.arenas.emplace_back(pack_arena(comp_node, chunks, options));
    const std::vector<size_t> live =
        mem::live_bytes(draft.storage.chunks, draft.steps.size(), [&](const Chunk& chunk) {
          return chunk.comp_node == arena.comp_node ? footprint(chunk, options) : 0;
        });
    arena.peak_step = static_cast<size_t>(std::ranges::max_element(live) - live.begin());
  }
  return draft;
}

}  // namespace inlay::plan
