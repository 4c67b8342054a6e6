#include "order_problem.h"

#include "inlay/mem/live_model.h"

namespace inlay::plan {

OrderProblem index_live_model(const mem::LiveModel& model, std::span<const size_t> nodes) {
  OrderProblem problem;
  const std::vector<bool> kept = model.kept_chunks();
  problem.chunks.reserve(model.chunks.size());
  for (mem::ChunkId id = 0; id < model.chunks.size(); ++id)
    problem.chunks.push_back({.size = static_cast<int64_t>(model.chunks[id].bytes), .kept = kept[id]});
  problem.tasks.reserve(nodes.size());
  for (const size_t node : nodes) {
    const auto id = static_cast<uint32_t>(problem.tasks.size());
    OrderProblem::Task& task = problem.tasks.emplace_back();
    task.scratch = static_cast<int64_t>(model.nodes[node].scratch_bytes);
    model.for_each_touch(node, [&](mem::ChunkId chunk, bool /*is_written*/) {
      std::vector<uint32_t>& users = problem.chunks[chunk].users;
      if (!model.chunks[chunk].is_in_arena || (!users.empty() && users.back() == id)) return;
      users.push_back(id);
      task.chunks.push_back(static_cast<uint32_t>(chunk));
    });
    for (const auto& [input, saved_bytes] : model.nodes[node].overwrites) {
      task.overwrites.push_back(
          {static_cast<uint32_t>(model.tensors[input].chunk), static_cast<int64_t>(saved_bytes)});
    }
  }
  return problem;
}

}  // namespace inlay::plan
