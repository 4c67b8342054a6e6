#include "frame.h"

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"

namespace inlay {

using mem::StorageClass;

Frame::Frame(std::shared_ptr<LoadedPlan> loaded)
    : loaded_(std::move(loaded)),
      slots_(plan().program.values.size()),
      memory_(plan().storage.chunks.size()),
      arena_blocks_(plan().arenas.size()) {
  const Program& program = plan().program;
  for (ValueId id = 0; id < program.values.size(); ++id) {
    const Value& value = program.values[id];
    tensors_.emplace_back(value.comp_node, value.type.dtype);
    if (plan().storage.bindings[id].kind == mem::Binding::Kind::kNone) continue;
    (plan().storage.is_dynamic(id) ? dynamic_ : planned_).push_back(id);
    if (value.origin) value_of_var_[value.origin] = id;
  }
  for (const Node& node : program.nodes) {
    for (const ValueId input : program.needed_inputs(node)) ++slots_[input].reads;
    if (const SinkOp* sink = as_sink(node, SinkOp::Kind::kCallerBuffer)) {
      output_values_.resize(std::max(output_values_.size(), sink->index() + 1));
      output_values_[sink->index()] = node.inputs[0];
    }
  }
}

void Frame::set_dims(const DimValues& dims) {
  if (is_laid_out_ && dims == dims_) return;
  is_laid_out_ = false;
  for (const Requirement& requirement : plan().program.requirements) check_requirement(requirement, dims);
  dims_ = dims;
  for (const ValueId id : planned_) {
    const Region& region = plan().storage.bindings[id].region;
    slots_[id].layout = region.evaluate(dims);
    slots_[id].offset = region.offset.evaluate(dims);
  }
  is_laid_out_ = true;
}

void Frame::bind_callers_chunks(Bindings& bindings) {
  const mem::StorageMap& storage = plan().storage;
  const auto note = [&](ValueId id, TensorStorage memory, bool is_written) {
    if (storage.chunk_of(id).comp_node.is_host()) {
      ranges_.push_back(
          {memory.data.get(), memory.data.get() + memory.size, is_written, plan().program.values[id].name});
    }
    memory_[storage.bindings[id].chunk] = std::move(memory);
  };
  for (size_t index = 0; index < plan().program.inputs.size(); ++index) {
    const ProgramInput& input = plan().program.inputs[index];
    if (storage.bindings[input.value].kind == mem::Binding::Kind::kNone) continue;
    note(input.value, bindings.input_storage(index, storage.chunk_of(input.value).comp_node), input.given_up);
  }
  for (size_t index = 0; index < output_values_.size(); ++index) {
    const ValueId id = output_values_[index];
    if (!storage.is_dynamic(id)) note(id, bindings.output_storage(index, slots_[id].layout), true);
  }
}

void Frame::check_overlaps() {
  std::erase_if(ranges_, [](const Range& range) { return range.start == range.end; });
  std::ranges::sort(ranges_, {}, &Range::start);
  for (auto first = ranges_.begin(); first != ranges_.end(); ++first) {
    for (auto second = first + 1; second != ranges_.end() && second->start < first->end; ++second) {
      if (!first->is_written && !second->is_written) continue;
      fail("the memory of '{}' overlaps that of '{}', and the run would write it", first->name, second->name);
    }
  }
}

void Frame::bind_own_chunks(const Arenas& arenas) {
  for (size_t index = 0; index < arena_blocks_.size(); ++index) {
    const plan::Arena& arena = plan().arenas[index];
    arena_blocks_[index] = {arenas.block(arena.comp_node).data, arena.bytes};
    const std::byte* const start = arena_blocks_[index].data.get();
    if (arena.comp_node.is_host()) ranges_.push_back({start, start + arena.bytes, true, "the arena"});
  }
  const std::vector<mem::Chunk>& chunks = plan().storage.chunks;
  for (mem::ChunkId id = 0; id < chunks.size(); ++id) {
    if (chunks[id].storage == StorageClass::kStatic) {
      const std::shared_ptr<std::byte>& base = arenas.block(chunks[id].comp_node).data;
      memory_[id] = {{base, base.get() + chunks[id].offset}, *chunks[id].size};
    } else if (const DeviceTensorND* constant = loaded_->constant(id)) {
      memory_[id] = first_bytes(*constant, constant->layout());
    }
  }
}

void Frame::bind(const Arenas& arenas, Bindings& bindings) {
  release_dynamic();
  const std::lock_guard lock(mutex_);
  ranges_.clear();
  bind_own_chunks(arenas);
  bind_callers_chunks(bindings);
  check_overlaps();

  for (const ValueId id : planned_) {
    const mem::ChunkId chunk = plan().storage.bindings[id].chunk;
    const bool is_only_packed = plan().storage.chunks[chunk].storage == StorageClass::kPersistent &&
                                !memory_[chunk].data && !slots_[id].layout.is_empty();
    if (!is_only_packed) tensors_[id].reset(memory_[chunk], slots_[id].layout, slots_[id].offset);
  }
  for (const ValueId id : dynamic_) slots_[id].reads_left = slots_[id].reads;
  is_bound_ = true;
}

bool Frame::is_as_bound(ValueId id) const {
  const DeviceTensorND& tensor = tensors_[id];
  const Slot& slot = slots_[id];
  if (tensor.dtype() != slot.layout.dtype || !tensor.shape().eq_shape(slot.layout)) return false;
  return tensor.empty() ||
         tensor.raw_ptr() == memory_[plan().storage.bindings[id].chunk].data.get() + slot.offset;
}

std::span<std::byte> Frame::static_bytes(mem::ChunkId chunk) const {
  return {memory_[chunk].data.get(), memory_[chunk].size};
}

void Frame::publish(ValueId id) {
  {
    const std::lock_guard lock(mutex_);
    slots_[id].shown = tensors_[id];
    slots_[id].last_shape = tensors_[id].shape();
    slots_[id].last_address = tensors_[id].raw_ptr();
  }
  if (slots_[id].reads == 0 && !plan().storage.bindings[id].kept) release(id);
}

void Frame::finish_read(ValueId id) {
  if (--slots_[id].reads_left == 0 && !plan().storage.bindings[id].kept) release(id);
}

void Frame::release(ValueId id) {
  const Value& value = plan().program.values[id];
  const std::lock_guard lock(mutex_);
  slots_[id].shown = tensors_[id] = DeviceTensorND(value.comp_node, value.type.dtype);
}

void Frame::release_dynamic() {
  for (const ValueId id : dynamic_) release(id);
}

std::optional<VarLocation> Frame::locate(const VarNode& var) const {
  const auto entry = value_of_var_.find(&var);
  if (entry == value_of_var_.end()) return std::nullopt;
  const ValueId id = entry->second;
  const Value& value = plan().program.values[id];
  const bool is_dynamic = plan().storage.is_dynamic(id);
  VarLocation location{.comp_node = value.comp_node,
                       .is_static = !is_dynamic || has_any(value.flags, VarFlag::PERSISTENT_DEVICE_VALUE),
                       .forced_dynamic = plan().storage.bindings[id].forced_dynamic};
  const std::lock_guard lock(mutex_);
  if (is_dynamic) {
    location.tensor = slots_[id].shown;
    location.shape = slots_[id].last_shape;
    location.last_address = slots_[id].last_address;
  } else if (is_bound_) {
    location.tensor = tensors_[id];
    location.shape = slots_[id].layout;
    location.last_address = tensors_[id].raw_ptr();
  }
  return location;
}

}  // namespace inlay
