#include <algorithm>
#include <set>

#include "inlay/core/dim_analysis.h"
#include "inlay/mem/colouring.h"
#include "inlay/mem/lifetimes.h"
#include "inlay/rewrite/count_work.h"
#include "passes.h"

namespace inlay {

std::optional<double> MemoryEstimate::percentage() const {
  if (unplanned.bytes == 0) return std::nullopt;
  return 100.0 * static_cast<double>(planned.bytes) / static_cast<double>(unplanned.bytes);
}

namespace plan {
namespace {

using mem::Binding;
using mem::Chunk;
using mem::StorageClass;

void add(MemoryEstimate::Allocations& allocations, size_t bytes) {
  ++allocations.count;
  allocations.bytes += bytes;
}

// Whether a run needs memory for the chunk. A dynamic view needs none as a rule.
bool is_allocation(const Chunk& chunk, const mem::StorageMap& storage) {
  if (chunk.storage == StorageClass::kPersistent || chunk.storage == StorageClass::kCallerInput) return false;
  return !chunk.value || storage.bindings[*chunk.value].kind != Binding::Kind::kViewIfPossible;
}

PlanSummary::Var::Kind kind_of(const Binding& binding) {
  using Kind = PlanSummary::Var::Kind;
  switch (binding.kind) {
    case Binding::Kind::kView:
    case Binding::Kind::kViewIfPossible: return Kind::kView;
    case Binding::Kind::kOverwrite: return Kind::kInPlace;
    case Binding::Kind::kPart: return Kind::kPart;
    case Binding::Kind::kNone:
    case Binding::Kind::kOwn: break;
  }
  return Kind::kOwn;
}

std::vector<size_t> without_repeats(std::vector<size_t> sorted) {
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  return sorted;
}

/// By chunk: the var that it is for, then the others in the order of their making.
std::vector<std::vector<PlanSummary::Var>> vars_of_chunks(const Plan& plan) {
  std::vector<std::vector<PlanSummary::Var>> vars(plan.storage.chunks.size());
  const std::vector<std::vector<size_t>> readers = plan.program.readers();
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const Node& node = plan.program.nodes[step];
    for (const ValueId id : node.outputs) {
      const Value& value = plan.program.values[id];
      const Binding& binding = plan.storage.bindings[id];
      std::vector<PlanSummary::Var>& sharing = vars[binding.chunk];
      const bool is_owner = plan.storage.chunks[binding.chunk].value == id;
      sharing.insert(is_owner ? sharing.begin() : sharing.end(),
                     {value.name, value.type.to_string(), step, binding.refusal, kind_of(binding),
                      without_repeats(readers[id])});
    }
    if (const std::optional<mem::ChunkId> scratch = plan.steps[step].workspace) {
      const VarType bytes{dtype::Uint8(), {plan.steps[step].kernel->workspace_bytes()}};
      vars[*scratch].push_back(
          {node.name + ":scratch", bytes.to_string(), step, "", PlanSummary::Var::Kind::kScratch});
    }
  }
  return vars;
}

PlanSummary::Arena describe_arena(const Plan& plan, const Arena& arena,
                                  const std::vector<std::vector<PlanSummary::Var>>& vars,
                                  const GraphOptions& options) {
  PlanSummary::Arena described{arena.comp_node, arena.bytes, arena.alignment, arena.lower_bound};

  for (mem::ChunkId id = 0; id < vars.size(); ++id) {
    const Chunk& chunk = plan.storage.chunks[id];
    if (chunk.storage != StorageClass::kStatic || chunk.comp_node != arena.comp_node) continue;
    described.chunks.push_back({vars[id], chunk.offset, *chunk.size, chunk.first_step, chunk.end_step});
  }
  const std::vector<size_t> live = mem::live_bytes(
      plan.storage.chunks, plan.steps.size(),
      [&](const Chunk& chunk) { return chunk.comp_node == arena.comp_node ? footprint(chunk, options) : 0; });
  described.peak_step = static_cast<size_t>(std::ranges::max_element(live) - live.begin());
  return described;
}

void count_unplanned(PlanSummary& summary, const Plan& plan, const mem::StorageMap& unshared,
                     const GraphOptions& options) {
  const auto count = [&](const Chunk& chunk) {
    if (chunk.size) {
      add(summary.estimate.unplanned, *chunk.size);
    } else {
      ++summary.estimate.unknown_count;
    }
    summary.no_reuse_bytes += footprint(chunk, options);
  };
  for (const Chunk& chunk : unshared.chunks) {
    if (is_allocation(chunk, unshared)) count(chunk);
  }
  for (const Step& step : plan.steps) {
    if (step.workspace) count(plan.storage.chunks[*step.workspace]);
  }
}

void count_planned(PlanSummary& summary, const Plan& plan) {
  for (const PlanSummary::Arena& arena : summary.arenas) {
    std::vector<mem::Buffer> buffers;
    for (const PlanSummary::Chunk& chunk : arena.chunks) {
      buffers.push_back({.lower = static_cast<int64_t>(chunk.first_step),
                         .upper = static_cast<int64_t>(chunk.end_step),
                         .size = static_cast<int64_t>(chunk.size)});
    }
    for (const int64_t size : mem::colour_intervals(buffers).storage_sizes) {
      summary.estimate.storages.push_back(static_cast<size_t>(size));
      add(summary.estimate.planned, static_cast<size_t>(size));
    }
  }
  for (const Chunk& chunk : plan.storage.chunks) {
    if (chunk.storage != StorageClass::kStatic && chunk.size && is_allocation(chunk, plan.storage)) {
      add(summary.estimate.planned, *chunk.size);
    }
  }
}

void count_outside_memory(PlanSummary& summary, const Plan& plan, const GraphOptions& options) {
  for (const ProgramInput& input : plan.program.inputs) {
    const VarType& type = plan.program.values[input.value].type;
    const auto bytes =
        static_cast<size_t>(upper_bound(type.shape, options.bound_method).value_or(0)) * type.dtype.size();
    (input.source->param().on_device ? summary.weight_bytes : summary.io_bytes) += bytes;
  }
  std::set<const Constant*> counted;
  for (const Chunk& chunk : plan.storage.chunks) {
    if (chunk.storage == StorageClass::kCallerOutput) summary.io_bytes += chunk.size.value_or(0);
    if (chunk.storage != StorageClass::kPersistent) continue;
    const Constant* const constant = plan.program.values[*chunk.value].type.constant.get();
    if (constant && counted.insert(constant).second) summary.weight_bytes += *chunk.size;
  }
}

void list_dynamic_tensors(PlanSummary& summary, const Plan& plan,
                          const std::vector<std::vector<PlanSummary::Var>>& vars) {
  for (mem::ChunkId id = 0; id < vars.size(); ++id) {
    const Chunk& chunk = plan.storage.chunks[id];
    if (chunk.storage != StorageClass::kDynamic) continue;
    const PlanSummary::Var& var = vars[id].front();
    if (!is_allocation(chunk, plan.storage) &&
        plan.storage.is_dynamic(plan.program.nodes[var.step].inputs[0]))
      continue;
    summary.dynamic_tensors.push_back(
        {var, chunk.value ? plan.storage.bindings[*chunk.value].dynamic_reason : "its size has no bound"});
  }
}

}  // namespace

PlanSummary summarize(const Plan& plan, const mem::StorageMap& unshared, const GraphOptions& options) {
  PlanSummary summary;
  const std::vector<std::vector<PlanSummary::Var>> vars = vars_of_chunks(plan);
  for (const Node& node : plan.program.nodes) {
    const rewrite::Work work = rewrite::count_work(plan.program, node);
    summary.steps.push_back(
        {node.name, std::string(node.op->name()), node.comp_node, work.flops, work.bytes});
  }
  for (const Arena& arena : plan.arenas) {
    summary.arenas.push_back(describe_arena(plan, arena, vars, options));
    summary.arena_bytes += arena.bytes;
    summary.lower_bound_bytes += arena.lower_bound;
  }
  list_dynamic_tensors(summary, plan, vars);
  count_unplanned(summary, plan, unshared, options);
  count_planned(summary, plan);
  count_outside_memory(summary, plan, options);
  return summary;
}

}  // namespace plan
}  // namespace inlay
