#include <algorithm>

#include "inlay/mem/colouring.h"
#include "passes.h"

namespace inlay::plan {
namespace {

void add(MemoryEstimate::Allocations& allocations, size_t bytes) {
  ++allocations.count;
  allocations.bytes += bytes;
}

// Whether a run needs memory for the chunk. A dynamic view needs none as a rule.
bool is_allocation(const Chunk& chunk, const mem::StorageMap& storage) {
  if (chunk.storage == StorageClass::kPersistent || chunk.storage == StorageClass::kCallerInput ||
      chunk.storage == StorageClass::kState)
    return false;
  return !chunk.value || storage.bindings[*chunk.value].kind != Sharing::kViewIfPossible;
}

/// A shape that depends on data may have a bound, but no run need reach it.
bool has_known_size(const Chunk& chunk, const Program& program) {
  return chunk.size && (!chunk.value || program.values[*chunk.value].type.has_known_shape());
}

void count_unplanned(exec::PlanFigures& figures, const Draft& draft, const mem::StorageMap& unshared,
                     const GraphOptions& options) {
  const auto count = [&](const Chunk& chunk) {
    if (has_known_size(chunk, draft.program)) {
      add(figures.estimate.unplanned, *chunk.size);
    } else {
      ++figures.estimate.unknown_count;
    }
    figures.no_reuse_bytes += footprint(chunk, options);
  };
  for (const Chunk& chunk : unshared.chunks) {
    if (is_allocation(chunk, unshared)) count(chunk);
  }
  for (const DraftStep& step : draft.steps) {
    if (step.workspace) count(draft.storage.chunks[*step.workspace]);
  }
}

void count_planned(MemoryEstimate& estimate, const Draft& draft) {
  for (const exec::Arena& arena : draft.arenas) {
    std::vector<mem::Buffer> buffers;
    for (const Chunk& chunk : draft.storage.chunks) {
      if (chunk.storage != StorageClass::kStatic || chunk.comp_node != arena.comp_node) continue;
      buffers.push_back({.lower = static_cast<int64_t>(chunk.first_step),
                         .upper = static_cast<int64_t>(chunk.end_step),
                         .size = static_cast<int64_t>(*chunk.size)});
    }
    for (const int64_t size : mem::colour_intervals(buffers).storage_sizes) {
      estimate.storages.push_back(static_cast<size_t>(size));
      add(estimate.planned, static_cast<size_t>(size));
    }
  }
  for (const Chunk& chunk : draft.storage.chunks) {
    if (chunk.storage != StorageClass::kStatic && has_known_size(chunk, draft.program) &&
        is_allocation(chunk, draft.storage))
      add(estimate.planned, *chunk.size);
  }
}

}  // namespace

exec::PlanFigures count_figures(const Draft& draft, const mem::StorageMap& unshared,
                                const GraphOptions& options) {
  exec::PlanFigures figures;
  count_unplanned(figures, draft, unshared, options);
  count_planned(figures.estimate, draft);
  for (const exec::Arena& arena : draft.arenas) figures.trade_off.arena_bytes += arena.bytes;
  return figures;
}

}  // namespace inlay::plan
