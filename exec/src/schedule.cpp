#include "inlay/exec/schedule.h"

#include <algorithm>

#include "inlay/core/accelerator.h"

namespace inlay::exec {

TensorLayout Weight::held_layout() const { return packing ? packing->layout() : TensorLayout(shape, dtype); }

size_t Weight::bytes() const {
  if (!packing) return shape.total_nr_elems() * dtype.size();
  return static_cast<size_t>(packing->matrices * packing->columns * packing->column_words()) * kWordBytes;
}

bool Schedule::needs(const Step& step, size_t input) const {
  const Value& value = values[step.inputs[input]];
  const InputUse use = step.input_use(input);
  if (use == InputUse::kHostValue) return !value.weight && !value.type.has_known_value();
  return use == InputUse::kDeviceValue || !value.type.has_known_shape();
}

std::optional<Packing> Schedule::packing_of(ValueId id) const {
  const Value& value = values[id];
  std::optional<Packing> packing = value.weight ? weights[*value.weight].packing : std::nullopt;
  if (packing && value.transposes_weight) packing->columns_first = !packing->columns_first;
  return packing;
}

const Schedule::State& Schedule::state_of(ValueId id) const {
  return *std::ranges::find(states, chunk_of(id).value.value(), &State::value);
}

size_t Schedule::state_bytes() const {
  size_t bytes = 0;
  for (const State& state : states)
    bytes += state.is_shared_tensor ? 0 : chunk_of(state.value).size.value_or(0);
  return bytes;
}

std::string_view Schedule::label(const Step& step) const {
  if (step.op) return step.op->name();
  if (step.kind == Step::Kind::kState) return "state";
  if (step.kind != Step::Kind::kInput) return "output";
  return inputs[step.index].on_device ? "shared_tensor" : "input";
}

CompNode main_accelerator(const Schedule& schedule) {
  CompNode best;
  size_t most = 0;
  for (const Arena& arena : schedule.arenas) {
    if (!Accelerator::of(arena.comp_node)) continue;
    size_t bytes = 0;
    for (const Chunk& chunk : schedule.chunks) {
      if (chunk.storage == StorageClass::kPersistent && share_memory(chunk.comp_node, arena.comp_node))
        bytes += chunk.size.value_or(0);
    }
    if (best.valid() && bytes <= most) continue;
    best = arena.comp_node.change_stream(0);
    most = bytes;
  }
  return best;
}

}  // namespace inlay::exec
