#include "inlay/mem/lifetimes.h"

#include <algorithm>
#include <numeric>

namespace inlay::mem {

std::vector<ChunkUse> find_chunk_uses(const Program& program, const StorageMap& storage,
                                      const Timeline& timeline) {
  std::vector<ChunkUse> uses(storage.chunks.size());
  for (size_t step = 0; step < program.nodes.size(); ++step) {
    const Node& node = program.nodes[step];
    bool touches_bytes = true;
    for (const ValueId output : node.outputs) {
      const Binding& binding = storage.bindings[output];
      ChunkUse& use = uses[binding.chunk];
      use.kept |= binding.kept;
      if (binding.kind == Binding::Kind::kView) {
        touches_bytes = false;
        continue;
      }
      use.first_step = std::min(use.first_step, step);
      use.last_own_step = step;
    }
    if (!touches_bytes) continue;
    for (const ValueId input : program.needed_inputs(node)) {
      ChunkUse& use = uses[storage.bindings[input].chunk];
      const CompNode owner = storage.chunk_of(input).comp_node;
      if (owner == node.comp_node) {
        use.last_own_step = step;
      } else {
        use.others_done = std::max(use.others_done, timeline.first_position_after(step, owner));
      }
    }
  }
  return uses;
}

StorageMap assign_lifetimes(const Program& program, StorageMap storage, const Timeline& timeline) {
  const std::vector<ChunkUse> uses = find_chunk_uses(program, storage, timeline);
  for (ChunkId id = 0; id < uses.size(); ++id) {
    const ChunkUse& use = uses[id];
    // No step makes a constant.
    storage.chunks[id].first_step = use.first_step < program.nodes.size() ? use.first_step : 0;
    storage.chunks[id].end_step =
        use.kept ? program.nodes.size() : std::max(use.last_own_step + 1, use.others_done);
  }
  return storage;
}

std::vector<size_t> live_bytes(std::span<const Chunk> chunks, size_t steps,
                               const std::function<size_t(const Chunk&)>& bytes_of) {
  std::vector<size_t> live(steps + 1);
  for (const Chunk& chunk : chunks) {
    const size_t bytes = bytes_of(chunk);
    live[chunk.first_step] += bytes;
    live[chunk.end_step] -= bytes;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  live.pop_back();
  return live;
}

}  // namespace inlay::mem
