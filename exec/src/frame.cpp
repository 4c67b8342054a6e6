#include "frame.h"

#include <algorithm>
#include <utility>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/exec/control.h"

namespace inlay::exec {

Frame::Frame(std::shared_ptr<LoadedPlan> loaded)
    : loaded_(std::move(loaded)),
      slots_(schedule().values.size()),
      memory_(schedule().chunks.size()),
      is_current_(memory_.size()),
      arena_blocks_(schedule().arenas.size()) {
  const std::vector<const VarNode*>& vars = loaded_->origins().of_values;
  tensors_.reserve(schedule().values.size());
  for (ValueId id = 0; id < schedule().values.size(); ++id) {
    const Value& value = schedule().values[id];
    tensors_.emplace_back(value.comp_node, value.type.dtype);
    if (value.sharing == Sharing::kNone) continue;
    (schedule().is_dynamic(id) ? dynamic_ : schedule().packing_of(id) ? packed_ : planned_).push_back(id);
    if (id < vars.size() && vars[id]) value_of_var_[vars[id]] = id;
  }
  for (const ValueId id : dynamic_) shown_.try_emplace(id);
  size_t numbers = 0;
  for (const ValueId id : planned_)
    slots_[id].first_number = std::exchange(numbers, numbers + 2 * schedule().values[id].region.shape.size());
  numbers_.resize(numbers);
  for (const Step& step : schedule().steps) {
    for (size_t i = 0; i < step.inputs.size(); ++i)
      slots_[step.inputs[i]].reads += schedule().needs(step, i) ? 1 : 0;
  }
}

void Frame::set_dims(const DimValues& dims) {
  if (is_laid_out_ && dims == dims_) return;
  is_laid_out_ = false;
  for (const Requirement& requirement : schedule().requirements) check_requirement(requirement, dims);
  dims_ = dims;
  is_current_.assign(is_current_.size(), false);
  for (const ValueId id : planned_) {
    const Region& region = schedule().values[id].region;
    const TensorLayout layout = region.evaluate(dims);
    int64_t* const numbers = numbers_.data() + slots_[id].first_number;
    std::copy_n(layout.stride, layout.ndim, std::ranges::copy(layout.extents(), numbers).out);
    slots_[id].offset = region.offset.evaluate(dims);
  }
  is_laid_out_ = true;
}

TensorLayout Frame::layout_of(ValueId id) const {
  const Region& region = schedule().values[id].region;
  const int64_t* const numbers = numbers_.data() + slots_[id].first_number;
  TensorLayout layout;
  layout.dtype = region.dtype;
  layout.ndim = region.shape.size();
  for (size_t axis = 0; axis < layout.ndim; ++axis) {
    layout[axis] = static_cast<size_t>(numbers[axis]);
    layout.stride[axis] = numbers[layout.ndim + axis];
  }
  return layout;
}

void Frame::bind_callers_chunks(Bindings& bindings, const States& states) {
  const auto note = [&](ValueId id, TensorStorage memory) {
    const Chunk& chunk = schedule().chunk_of(id);
    if (chunk.comp_node.is_host()) {
      ranges_.push_back({memory.data.get(), memory.data.get() + memory.size,
                         chunk.storage != StorageClass::kPersistent, schedule().values[id].name});
    }
    memory_[schedule().values[id].chunk] = std::move(memory);
  };
  for (size_t index = 0; index < schedule().inputs.size(); ++index) {
    const ValueId id = schedule().inputs[index].value;
    if (schedule().is_in_state(id)) {
      if (!schedule().inputs[index].on_device) continue;
      if (!bindings.inputs()[index]->layout().is_contiguous())
        fail("the tensor of '{}' must be contiguous, as the run updates it", schedule().values[id].name);
    }
    if (const TensorND& given = *bindings.inputs()[index]; given.empty()) bind_stand_in(id, given);
    if (schedule().values[id].sharing != Sharing::kNone)
      note(id, bindings.input_storage(index, schedule().chunk_of(id).comp_node));
  }
  for (const Schedule::State& state : schedule().states) {
    if (!state.is_shared_tensor) note(state.value, states.memory(state.index));
  }
  for (size_t index = 0; index < schedule().outputs.size(); ++index) {
    const ValueId id = schedule().outputs[index];
    if (!schedule().is_dynamic(id)) note(id, bindings.output_storage(index, layout_of(id)));
  }
}

void Frame::bind_stand_in(ValueId id, const TensorND& given) {
  const Value& value = schedule().values[id];
  const TensorShape planned = evaluate_shape(value.type.shape, dims_);
  if (planned == given.shape()) return;
  if (!is_checked_by_branches(schedule(), id))
    fail("input '{}' has the shape {}, but must have {}", value.name, given.shape().to_string(),
         planned.to_string());
  tensors_[id] = DeviceTensorND(value.comp_node, given.shape(), value.type.dtype);
  stand_ins_.push_back(id);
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
    const Arena& arena = schedule().arenas[index];
    arena_blocks_[index] = {arenas.block(arena.comp_node).data, arena.bytes};
    const std::byte* const start = arena_blocks_[index].data.get();
    if (arena.comp_node.is_host()) ranges_.push_back({start, start + arena.bytes, true, "the arena"});
  }
  const std::vector<Chunk>& chunks = schedule().chunks;
  for (ChunkId id = 0; id < chunks.size(); ++id) {
    if (chunks[id].storage == StorageClass::kStatic) {
      const std::shared_ptr<std::byte>& base = arenas.block(chunks[id].comp_node).data;
      memory_[id] = {{base, base.get() + chunks[id].offset}, *chunks[id].size};
    } else if (const DeviceTensorND* weight = loaded_->weight(id)) {
      memory_[id] = first_bytes(*weight, weight->layout());
    }
  }
}

void Frame::bind(const Arenas& arenas, Bindings& bindings, const States& states) {
  release_dynamic();
  const std::lock_guard lock(mutex_);
  ranges_.clear();
  stand_ins_.clear();
  bind_own_chunks(arenas);
  bind_callers_chunks(bindings, states);
  check_overlaps();

  for (const ValueId id : planned_) {
    const ChunkId chunk = schedule().values[id].chunk;
    const bool is_only_in_kernels = schedule().chunks[chunk].storage == StorageClass::kPersistent &&
                                    !loaded_->weight(chunk) &&
                                    schedule().values[*schedule().chunks[chunk].value].weight;
    if (!is_only_in_kernels && std::ranges::count(stand_ins_, id) == 0)
      tensors_[id].reset(memory_[chunk], layout_of(id), slots_[id].offset);
  }
  for (const ValueId id : packed_) {
    if (const DeviceTensorND* weight = loaded_->weight(schedule().values[id].chunk)) tensors_[id] = *weight;
  }
  for (const ValueId id : dynamic_) slots_[id].reads_left = slots_[id].reads;
  is_bound_ = true;
}

void Frame::place_own_chunks(std::byte* arena) {
  const std::vector<Chunk>& chunks = schedule().chunks;
  for (ChunkId id = 0; id < chunks.size(); ++id) {
    if (chunks[id].storage == StorageClass::kStatic) {
      place(id, {arena + chunks[id].offset, *chunks[id].size});
    } else if (const DeviceTensorND* weight = loaded_->weight(id)) {
      place(id, {weight->raw_ptr(), weight->layout().span().dist_byte()});
    }
  }
}

void Frame::place(ChunkId chunk, std::span<std::byte> bytes) {
  if (memory_[chunk].data.get() == bytes.data() && memory_[chunk].size == bytes.size()) return;
  memory_[chunk] = TensorStorage::borrow(bytes.data(), bytes.size());
  is_current_[chunk] = false;
}

void Frame::bind_placed() {
  const Plan& plan = loaded_->plan();
  for (const std::vector<ValueId>* ids : {&planned_, &packed_}) {
    for (const ValueId id : *ids) {
      const ChunkId chunk = schedule().values[id].chunk;
      if (is_current_[chunk]) continue;
      const std::optional<WeightId> weight = plan.weight_in(chunk);
      const bool is_streamed = weight && !memory_[chunk].data && schedule().weights[*weight].bytes() > 0;
      if (is_streamed) continue;
      tensors_[id].reset(memory_[chunk],
                         ids == &packed_ ? schedule().weights[weight.value()].held_layout() : layout_of(id),
                         slots_[id].offset);
    }
  }
  is_current_.assign(is_current_.size(), true);
  for (const ValueId id : dynamic_) slots_[id].reads_left = slots_[id].reads;
}

void Frame::release_input(size_t index) {
  const Value& input = schedule().values[schedule().inputs[index].value];
  const std::lock_guard lock(mutex_);
  if (input.sharing == Sharing::kNone || !memory_[input.chunk].data) return;
  memory_[input.chunk] = {};
  for (const ValueId id : planned_) {
    const Value& value = schedule().values[id];
    if (value.chunk == input.chunk) tensors_[id] = DeviceTensorND(value.comp_node, value.type.dtype);
  }
}

DeviceTensorND Frame::weight_at(ValueId id, std::byte* place) const {
  const Value& value = schedule().values[id];
  const Weight& weight = schedule().weights[loaded_->plan().weight_in(value.chunk).value()];
  const TensorLayout whole = weight.held_layout();
  DeviceTensorND tensor(value.comp_node);
  return tensor.reset(TensorStorage::borrow(place, whole.span().dist_byte()),
                      weight.packing ? whole : layout_of(id), slots_[id].offset);
}

size_t Frame::unbounded_io_bytes() const {
  size_t bytes = 0;
  for (ChunkId id = 0; id < memory_.size(); ++id) bytes += schedule().chunks[id].size ? 0 : memory_[id].size;
  return bytes;
}

bool Frame::is_as_bound(ValueId id) const {
  const DeviceTensorND& tensor = tensors_[id];
  const TensorLayout layout = layout_of(id);
  if (tensor.dtype() != layout.dtype || !tensor.shape().eq_shape(layout)) return false;
  return tensor.empty() ||
         tensor.raw_ptr() == memory_[schedule().values[id].chunk].data.get() + slots_[id].offset;
}

std::span<std::byte> Frame::static_bytes(ChunkId chunk) const {
  return {memory_[chunk].data.get(), memory_[chunk].size};
}

void Frame::publish(ValueId id) {
  {
    const std::lock_guard lock(mutex_);
    shown_.at(id) = {tensors_[id], tensors_[id].shape(), tensors_[id].raw_ptr()};
  }
  if (slots_[id].reads == 0 && !schedule().values[id].kept) release(id);
}

void Frame::finish_read(ValueId id) {
  if (--slots_[id].reads_left == 0 && !schedule().values[id].kept) release(id);
}

void Frame::release(ValueId id) {
  const Value& value = schedule().values[id];
  const std::lock_guard lock(mutex_);
  shown_.at(id).tensor = tensors_[id] = DeviceTensorND(value.comp_node, value.type.dtype);
}

void Frame::release_dynamic() {
  for (const ValueId id : dynamic_) release(id);
}

std::optional<VarLocation> Frame::locate(const VarNode& var) const {
  const auto entry = value_of_var_.find(&var);
  if (entry == value_of_var_.end()) return std::nullopt;
  const ValueId id = entry->second;
  const Value& value = schedule().values[id];
  const bool is_dynamic = schedule().is_dynamic(id);
  VarLocation location{.comp_node = value.comp_node,
                       .is_static = !is_dynamic || has_any(value.flags, VarFlag::PERSISTENT_DEVICE_VALUE),
                       .forced_dynamic = schedule().values[id].forced_dynamic};
  const std::lock_guard lock(mutex_);
  if (is_dynamic) {
    const Shown& shown = shown_.at(id);
    location.tensor = shown.tensor;
    location.shape = shown.last_shape;
    location.last_address = shown.last_address;
  } else if (is_bound_) {
    location.shape =
        schedule().packing_of(id) ? evaluate_shape(value.type.shape) : TensorShape(layout_of(id));
    // A packed weight's elements are not where its layout says, so the caller gets no tensor for it.
    if (!schedule().packing_of(id)) location.tensor = tensors_[id];
    location.last_address = location.tensor.raw_ptr();
  }
  return location;
}

}  // namespace inlay::exec
