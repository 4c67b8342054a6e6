#include "inlay/mem/lifetimes.h"

#include <numeric>

namespace inlay::mem {
namespace {

/// How many bytes of a step's results lie in chunks that its inputs have already paid for.
size_t reused_bytes(const LiveModel& model, std::span<const ChunkUse> uses, size_t step) {
  const LiveModel::Access& access = model.nodes[step];
  for (const LiveModel::Overwrite& overwrite : access.overwrites) {
    if (!uses[model.tensors[overwrite.input].chunk].outlives(step))
      return std::max(overwrite.saved_bytes, access.part_bytes);
  }
  return access.part_bytes;
}

}  // namespace

std::vector<ChunkUse> find_chunk_uses(const LiveModel& model, const Timeline* timeline) {
  std::vector<ChunkUse> uses(model.chunks.size());
  const std::vector<bool> kept = model.kept_chunks();
  for (ChunkId id = 0; id < uses.size(); ++id) uses[id].kept = kept[id];
  for (size_t step = 0; step < model.nodes.size(); ++step) {
    model.for_each_touch(step, [&](ChunkId id, bool is_written) {
      ChunkUse& use = uses[id];
      const CompNode owner = model.chunks[id].comp_node;
      if (is_written) use.first_step = std::min(use.first_step, step);
      if (is_written || !timeline || owner == model.nodes[step].comp_node) {
        use.last_own_step = step;
      } else {
        use.others_done = std::max(use.others_done, timeline->first_position_after(step, owner));
      }
    });
  }
  return uses;
}

std::vector<ChunkUse> find_chunk_uses(const Program& program, const StorageMap& storage,
                                      const Timeline& timeline) {
  return find_chunk_uses(model_accesses(program, storage), &timeline);
}

StorageMap assign_lifetimes(const Program& program, StorageMap storage, const Timeline& timeline) {
  const std::vector<ChunkUse> uses = find_chunk_uses(program, storage, timeline);
  for (ChunkId id = 0; id < uses.size(); ++id) {
    const ChunkUse& use = uses[id];
    storage.chunks[id].first_step = use.first_step == ChunkUse::kNeverWritten ? 0 : use.first_step;
    storage.chunks[id].end_step = use.end_step(program.nodes.size());
  }
  return storage;
}

LiveBytes count_live_bytes(const LiveModel& model, std::span<const ChunkUse> uses) {
  const size_t steps = model.nodes.size();
  std::vector<size_t> born_at(steps);
  std::vector<size_t> freed_before(steps + 1);
  for (ChunkId id = 0; id < uses.size(); ++id) {
    if (uses[id].first_step == ChunkUse::kNeverWritten) continue;
    born_at[uses[id].first_step] += model.chunks[id].bytes;
    if (!uses[id].kept) freed_before[uses[id].end_step(steps)] += model.chunks[id].bytes;
  }
  LiveBytes live{.before = std::vector<size_t>(steps + 1), .during = std::vector<size_t>(steps)};
  for (size_t step = 0; step < steps; ++step) {
    const size_t held = live.before[step] + born_at[step];
    const size_t reused = std::min(born_at[step], reused_bytes(model, uses, step));
    live.during[step] = held - reused + model.nodes[step].scratch_bytes;
    live.before[step + 1] = held - freed_before[step + 1];
  }
  return live;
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
