#include <algorithm>
#include <utility>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"
#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"
#include "inlay/exec/plan.h"

namespace inlay {

std::optional<double> MemoryEstimate::percentage() const {
  if (unplanned.bytes == 0) return std::nullopt;
  return 100.0 * static_cast<double>(planned.bytes) / static_cast<double>(unplanned.bytes);
}

namespace exec {
namespace {

using Var = PlanSummary::Var;
using VarsOfChunks = std::vector<std::vector<Var>>;

Var::Kind kind_of(Sharing sharing) {
  switch (sharing) {
    case Sharing::kView:
    case Sharing::kViewIfPossible: return Var::Kind::kView;
    case Sharing::kAppend:
    case Sharing::kOverwrite: return Var::Kind::kInPlace;
    case Sharing::kPart: return Var::Kind::kPart;
    case Sharing::kNone:
    case Sharing::kOwn: break;
  }
  return Var::Kind::kOwn;
}

/// Empty if the bounds change nothing, or if an extent overflows at them.
std::string text_at_bounds(const VarType& type) try {
  VarType largest{type.dtype, type.shape};
  bool differs = false;
  for (Dim& extent : largest.shape) {
    if (extent.is_constant() || extent.is_unknown()) continue;
    const Dim symbolic = std::exchange(extent, at_bounds(extent));
    differs = differs || extent != symbolic;
  }
  return differs ? largest.to_string() : "";
} catch (const InvalidArgument&) {
  return "";
}

/// By value, the steps that read it, in order.
std::vector<std::vector<size_t>> find_readers(const Schedule& schedule) {
  std::vector<std::vector<size_t>> readers(schedule.values.size());
  for (size_t index = 0; index < schedule.steps.size(); ++index) {
    const Step& step = schedule.steps[index];
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      std::vector<size_t>& known = readers[step.inputs[i]];
      if (schedule.needs(step, i) && (known.empty() || known.back() != index)) known.push_back(index);
    }
  }
  return readers;
}

/// By chunk: the var that it is for, then the others in the order of their making.
VarsOfChunks list_vars(const Schedule& schedule) {
  VarsOfChunks vars(schedule.chunks.size());
  const std::vector<std::vector<size_t>> readers = find_readers(schedule);
  for (size_t index = 0; index < schedule.steps.size(); ++index) {
    const Step& step = schedule.steps[index];
    for (const ValueId id : step.outputs) {
      const Value& value = schedule.values[id];
      std::vector<Var>& sharing = vars[value.chunk];
      sharing.insert(schedule.chunk_of(id).value == id ? sharing.begin() : sharing.end(),
                     {value.name, value.type.to_string(), index, value.refusal, kind_of(value.sharing),
                      readers[id], text_at_bounds(value.type)});
    }
    if (step.scratch) {
      const VarType bytes{dtype::Uint8(), {step.scratch_bytes}};
      vars[*step.scratch].push_back({step.name + ":scratch",
                                     bytes.to_string(),
                                     index,
                                     "",
                                     Var::Kind::kScratch,
                                     {},
                                     text_at_bounds(bytes)});
    }
  }
  return vars;
}

// Ranges that last get a chunk each. The others share bytes within the step, and so are the vars of one
// chunk.
void add_loop_scratch(std::vector<PlanSummary::Chunk>& chunks, const PlanSummary::Chunk& scratch,
                      const Loop& loop) {
  const size_t step = scratch.first_step;
  std::vector<ScratchRange> ranges = loop.ranges;
  std::ranges::stable_sort(ranges, std::greater(), &ScratchRange::size);
  PlanSummary::Chunk shared{scratch.vars, scratch.offset + loop.lasting_bytes,
                            loop.scratch_bytes - loop.lasting_bytes, step, step + 1};
  shared.vars.front().type = VarType{dtype::Uint8(), {shared.size}}.to_string();
  for (const ScratchRange& range : ranges) {
    const Var var{range.name, range.type.to_string(),    step, "", Var::Kind::kRows,
                  {step},     text_at_bounds(range.type)};
    if (range.lasts) {
      chunks.push_back({{var}, scratch.offset + range.offset, range.size, step, step + 1});
    } else {
      shared.vars.push_back(var);
    }
  }
  if (shared.size > 0) chunks.push_back(std::move(shared));
}

PlanSummary::Arena describe_arena(const Schedule& schedule, const Arena& arena, const VarsOfChunks& vars) {
  PlanSummary::Arena described{arena.comp_node, arena.bytes, arena.alignment, arena.lower_bound,
                               arena.peak_step};
  for (ChunkId id = 0; id < vars.size(); ++id) {
    const Chunk& chunk = schedule.chunks[id];
    if (chunk.storage != StorageClass::kStatic || chunk.comp_node != arena.comp_node || vars[id].empty())
      continue;
    PlanSummary::Chunk entry{vars[id], chunk.offset, *chunk.size, chunk.first_step, chunk.end_step};
    if (const auto* op = chunk.value ? nullptr : as<LoopOp>(schedule.steps[vars[id].front().step].op)) {
      add_loop_scratch(described.chunks, entry, op->loop());
    } else {
      described.chunks.push_back(std::move(entry));
    }
  }
  return described;
}

void list_dynamic_tensors(PlanSummary& summary, const Schedule& schedule, const VarsOfChunks& vars) {
  for (ChunkId id = 0; id < vars.size(); ++id) {
    const Chunk& chunk = schedule.chunks[id];
    if (chunk.storage != StorageClass::kDynamic || vars[id].empty()) continue;
    const Var& var = vars[id].front();
    if (var.kind == Var::Kind::kView && schedule.is_dynamic(schedule.steps[var.step].inputs[0])) continue;
    summary.dynamic_tensors.push_back(
        {var, chunk.value ? schedule.values[*chunk.value].dynamic_reason : "its size has no bound"});
  }
}

/// Adds the steps and the dynamic tensors of a body, at any depth, to those of the summary's last step.
void add_body(PlanSummary& summary, const Schedule& body) {
  const size_t first = summary.dynamic_tensors.size();
  list_dynamic_tensors(summary, body, list_vars(body));
  for (PlanSummary::DynamicTensor& tensor : std::span(summary.dynamic_tensors).subspan(first)) {
    tensor.var.step = summary.steps.size() - 1;
    tensor.var.readers = {tensor.var.step};
  }
  for (const Step& step : body.steps) {
    if (step.runs_kernel()) summary.steps.back().body.push_back(step.name);
    for (const Body& inner : bodies_of(step)) {
      if (inner.schedule) add_body(summary, *inner.schedule);
    }
  }
}

void count_outside_memory(PlanSummary& summary, const Schedule& schedule) {
  for (const Schedule::Input& input : schedule.inputs) {
    if (schedule.is_in_state(input.value) && !input.on_device) continue;
    const Value& value = schedule.values[input.value];
    const size_t bytes =
        value.sharing == Sharing::kNone
            ? static_cast<size_t>(upper_bound(value.type.shape).value_or(0)) * value.type.dtype.size()
            : schedule.chunk_of(input.value).size.value_or(0);
    (input.on_device ? summary.weight_bytes : summary.io_bytes) += bytes;
  }
  std::vector<bool> is_held(schedule.weights.size());
  for (const Chunk& chunk : schedule.chunks) {
    if (chunk.storage == StorageClass::kCallerOutput) summary.io_bytes += chunk.size.value_or(0);
    const std::optional<WeightId> id =
        chunk.storage == StorageClass::kPersistent ? schedule.values[*chunk.value].weight : std::nullopt;
    if (!id || is_held[*id]) continue;
    is_held[*id] = true;
    summary.weight_bytes += schedule.weights[*id].bytes();
  }
}

bool is_transfer(const Step& step) {
  const auto* const copy = as<CopyOp>(step.op);
  return copy && copy->param().transfers;
}

std::vector<PlanSummary::HostStep> list_host_steps(const Schedule& schedule) {
  std::vector<PlanSummary::HostStep> listed;
  if (std::ranges::all_of(schedule.arenas, &CompNode::is_host, &Arena::comp_node)) return listed;
  // By chunk, the copies into it from a device and those out of it to one.
  std::vector<PlanSummary::HostStep> arriving(schedule.chunks.size());
  std::vector<PlanSummary::HostStep> leaving(schedule.chunks.size());
  const auto add = [](PlanSummary::HostStep& total, const PlanSummary::HostStep& more) {
    total.copies += more.copies;
    total.copied_bytes += more.copied_bytes;
  };
  for (const Step& step : schedule.steps) {
    if (!is_transfer(step)) continue;
    const PlanSummary::HostStep copy{0, 1, schedule.chunk_of(step.outputs[0]).size.value_or(0)};
    add(arriving[schedule.values[step.outputs[0]].chunk], copy);
    add(leaving[schedule.values[step.inputs[0]].chunk], copy);
  }
  for (size_t index = 0; index < schedule.steps.size(); ++index) {
    const Step& step = schedule.steps[index];
    if (!step.runs_kernel() || !step.comp_node.is_host() || is_transfer(step)) continue;
    PlanSummary::HostStep& entry = listed.emplace_back(PlanSummary::HostStep{index});
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (schedule.needs(step, i))
        add(entry, std::exchange(arriving[schedule.values[step.inputs[i]].chunk], {}));
    }
  }
  // Backwards, since of the steps that write one chunk in turn, the last makes what is copied.
  for (auto entry = listed.rbegin(); entry != listed.rend(); ++entry) {
    for (const ValueId id : schedule.steps[entry->step].outputs)
      add(*entry, std::exchange(leaving[schedule.values[id].chunk], {}));
  }
  return listed;
}

}  // namespace

PlanSummary summarize(const Plan& plan) {
  const Schedule& schedule = plan.schedule;
  PlanSummary summary{.no_reuse_bytes = plan.figures.no_reuse_bytes,
                      .estimate = plan.figures.estimate,
                      .trade_off = plan.figures.trade_off,
                      .sweep = plan.figures.sweep,
                      .plan_ms = plan.figures.plan_ms,
                      .process = plan.residency.process,
                      .memory_sweep = plan.figures.memory_sweep,
                      .state_bytes = schedule.state_bytes(),
                      .host_steps = list_host_steps(schedule)};
  summary.steps.reserve(schedule.steps.size());
  for (const Step& step : schedule.steps) {
    summary.steps.push_back(
        {step.name, std::string(schedule.label(step)), step.comp_node, step.flops, step.bytes});
    if (const auto* op = as<LoopOp>(step.op)) {
      for (const Stage& stage : op->loop().stages) summary.steps.back().body.push_back(stage.name);
    }
    for (const Body& body : bodies_of(step)) {
      if (body.schedule) add_body(summary, *body.schedule);
    }
  }
  const VarsOfChunks vars = list_vars(schedule);
  for (const Arena& arena : schedule.arenas) {
    summary.arenas.push_back(describe_arena(schedule, arena, vars));
    summary.arena_bytes += arena.bytes;
    summary.lower_bound_bytes += arena.lower_bound;
  }
  list_dynamic_tensors(summary, schedule, vars);
  count_outside_memory(summary, schedule);
  summary.weight_bytes += late_weight_bytes(schedule).value_or(0);
  return summary;
}

}  // namespace exec
}  // namespace inlay
