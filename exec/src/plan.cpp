#include "inlay/exec/plan.h"

#include <algorithm>

namespace inlay::exec {

std::optional<WeightId> Plan::weight_in(ChunkId id) const {
  const Chunk& chunk = schedule.chunks[id];
  return chunk.storage == StorageClass::kPersistent && chunk.value ? schedule.values[*chunk.value].weight
                                                                   : std::nullopt;
}

WeightId Plan::weight_of(const Transfer& transfer) const {
  return weight_in(schedule.values[schedule.steps[transfer.step].inputs[transfer.input]].chunk).value();
}

VarType Plan::type_of(ValueId id) const {
  const Value& value = schedule.values[id];
  VarType type = value.type;
  if (value.weight) type.constant = sources[*value.weight].elements;
  if (value.transposes_weight) {
    const TensorShape& shape = schedule.weights[*value.weight].shape;
    type.constant = viewed(type.constant, {{{1}, {0}}}, {shape[1], shape[0]});
  }
  return type;
}

VarTypes Plan::types_of(std::span<const ValueId> ids) const {
  VarTypes types;
  types.reserve(ids.size());
  for (const ValueId id : ids) types.push_back(type_of(id));
  return types;
}

Forwarding Plan::forwarding(const Step& step, const CpuBackend& cpu) const {
  if (!step.op) return {};
  return forwarding_of(*step.op, types_of(step.inputs), types_of(step.outputs),
                       abilities_of(step.comp_node, cpu));
}

size_t Plan::arena_bytes() const {
  size_t bytes = 0;
  for (const Arena& arena : schedule.arenas) bytes += arena.bytes;
  return bytes;
}

bool accepts_strides(const Step& step, size_t input, const CpuBackend& cpu) {
  if (!step.op) return step.kind == Step::Kind::kCallback || step.kind == Step::Kind::kState;
  return reads_any_strides(*step.op, input, abilities_of(step.comp_node, cpu));
}

StepRequest::StepRequest(const Plan& plan, const Step& step, int threads)
    : StepRequest(plan.schedule, step, plan.types_of(step.inputs), plan.types_of(step.outputs), threads) {}

StepRequest::StepRequest(const Schedule& schedule, const Step& step, VarTypes inputs, VarTypes outputs,
                         int threads)
    : inputs_(std::move(inputs)), outputs_(std::move(outputs)) {
  for (const ValueId id : step.inputs) packings_.push_back(schedule.packing_of(id));
  for (const std::optional<Packing>& packing : packings_)
    packing_addresses_.push_back(packing ? &*packing : nullptr);
  if (std::ranges::count(packings_, std::optional<Packing>()) == std::ssize(packings_))
    packing_addresses_.clear();
  request_ = {step.op, inputs_, outputs_, threads, packing_addresses_};
}

}  // namespace inlay::exec
