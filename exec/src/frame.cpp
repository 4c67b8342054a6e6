#include "frame.h"

#include <algorithm>
#include <utility>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/exec/control.h"

namespace inlay::exec {
namespace {

uint64_t bit_of_symbol(size_t number) { return uint64_t{1} << std::min<size_t>(number, 63); }

// Tensors keep their memory's owner alive, so one address with another owner is another block.
bool is_same_block(const std::shared_ptr<std::byte>& a, const std::shared_ptr<std::byte>& b) {
  return a == b && !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace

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
    if (schedule().is_dynamic(id) || schedule().packing_of(id)) {
      (schedule().is_dynamic(id) ? dynamic_ : packed_).push_back(id);
    } else {
      const Region& region = value.region;
      planned_.push_back(
          {id, value.chunk,
           symbol_bits(region.shape) | symbol_bits(region.strides) | symbol_bits({region.offset})});
    }
    if (id < vars.size() && vars[id]) value_of_var_[vars[id]] = id;
  }
  for (const ValueId id : dynamic_) shown_.try_emplace(id);
  size_t numbers = 0;
  for (const Planned& value : planned_) {
    const size_t rank = schedule().values[value.id].region.shape.size();
    slots_[value.id].first_number = std::exchange(numbers, numbers + 2 * rank);
  }
  numbers_.resize(numbers);
  for (const Requirement& requirement : schedule().requirements)
    required_symbols_.push_back(symbol_bits({requirement.left, requirement.right}));
  for (const Step& step : schedule().steps) {
    for (size_t i = 0; i < step.inputs.size(); ++i)
      slots_[step.inputs[i]].reads += schedule().needs(step, i) ? 1 : 0;
  }
}

uint64_t Frame::symbol_bits(const Dims& dims) {
  if (all_constant(dims)) return 0;
  uint64_t bits = 0;
  for (const std::string& name : symbols_of(dims)) {
    const auto number = static_cast<size_t>(std::ranges::find(symbols_, name) - symbols_.begin());
    if (number == symbols_.size()) symbols_.push_back(name);
    bits |= bit_of_symbol(number);
  }
  return bits;
}

uint64_t Frame::changed_symbols(const DimValues& dims) const {
  uint64_t bits = 0;
  for (size_t number = 0; number < symbols_.size(); ++number)
    bits |= dims.find(symbols_[number]) == dims_.find(symbols_[number]) ? 0 : bit_of_symbol(number);
  return bits;
}

void Frame::set_dims(const DimValues& dims) {
  if (is_laid_out_ && dims == dims_) return;
  const bool was_laid_out = std::exchange(is_laid_out_, false);
  const uint64_t changed = changed_symbols(dims);
  const auto is_affected = [&](uint64_t symbols) { return !was_laid_out || (symbols & changed) != 0; };
  for (size_t i = 0; i < required_symbols_.size(); ++i) {
    if (is_affected(required_symbols_[i])) check_requirement(schedule().requirements[i], dims);
  }
  dims_ = dims;
  for (Planned& value : planned_) {
    if (!is_affected(value.symbols)) continue;
    value.is_stale = true;
    const ValueId id = value.id;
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

void Frame::set_memory(ChunkId chunk, TensorStorage memory) {
  TensorStorage& held = memory_[chunk];
  if (is_same_block(held.data, memory.data) && held.size == memory.size) return;
  held = std::move(memory);
  is_current_[chunk] = false;
}

void Frame::bind_callers_chunks(Bindings& bindings, const States& states) {
  const auto note = [&](ValueId id, TensorStorage memory) {
    const Chunk& chunk = schedule().chunk_of(id);
    if (chunk.comp_node.is_host()) {
      ranges_.push_back({memory.data.get(), memory.data.get() + memory.size,
                         chunk.storage != StorageClass::kPersistent, schedule().values[id].name});
    }
    set_memory(schedule().values[id].chunk, std::move(memory));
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
  bool has_moved = !is_bound_;
  for (size_t index = 0; index < arena_blocks_.size(); ++index) {
    const Arena& arena = schedule().arenas[index];
    has_moved = has_moved || !is_same_block(arena_blocks_[index].data, arenas.block(arena.comp_node).data);
    arena_blocks_[index] = {arenas.block(arena.comp_node).data, arena.bytes};
    const std::byte* const start = arena_blocks_[index].data.get();
    if (arena.comp_node.is_host()) ranges_.push_back({start, start + arena.bytes, true, "the arena"});
  }
  if (!has_moved) return;
  const std::vector<Chunk>& chunks = schedule().chunks;
  for (ChunkId id = 0; id < chunks.size(); ++id) {
    if (chunks[id].storage == StorageClass::kStatic) {
      const std::shared_ptr<std::byte>& base = arenas.block(chunks[id].comp_node).data;
      set_memory(id, {{base, base.get() + chunks[id].offset}, *chunks[id].size});
    } else if (const DeviceTensorND* weight = loaded_->weight(id)) {
      set_memory(id, first_bytes(*weight, weight->layout()));
    }
  }
  for (const ValueId id : packed_) {
    if (const DeviceTensorND* weight = loaded_->weight(schedule().values[id].chunk)) tensors_[id] = *weight;
  }
}

void Frame::bind(const Arenas& arenas, Bindings& bindings, const States& states) {
  release_dynamic();
  const std::lock_guard lock(mutex_);
  ranges_.clear();
  for (const ValueId id : stand_ins_) is_current_[schedule().values[id].chunk] = false;
  stand_ins_.clear();
  bind_own_chunks(arenas);
  bind_callers_chunks(bindings, states);
  check_overlaps();

  for (Planned& value : planned_) {
    if (!value.is_stale && is_current_[value.chunk]) continue;
    const ValueId id = value.id;
    const ChunkId chunk = value.chunk;
    const bool is_only_in_kernels = schedule().chunks[chunk].storage == StorageClass::kPersistent &&
                                    !loaded_->weight(chunk) &&
                                    schedule().values[*schedule().chunks[chunk].value].weight;
    if (!is_only_in_kernels && std::ranges::count(stand_ins_, id) == 0)
      tensors_[id].reset(memory_[chunk], layout_of(id), slots_[id].offset);
    value.is_stale = false;
  }
  is_current_.assign(is_current_.size(), true);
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
  set_memory(chunk, TensorStorage::borrow(bytes.data(), bytes.size()));
}

void Frame::bind_placed() {
  const Plan& plan = loaded_->plan();
  const auto is_streamed = [&](ChunkId chunk) {
    const std::optional<WeightId> weight = plan.weight_in(chunk);
    return weight && !memory_[chunk].data && schedule().weights[*weight].bytes() > 0;
  };
  for (Planned& value : planned_) {
    if ((value.is_stale || !is_current_[value.chunk]) && !is_streamed(value.chunk))
      tensors_[value.id].reset(memory_[value.chunk], layout_of(value.id), slots_[value.id].offset);
    value.is_stale = false;
  }
  for (const ValueId id : packed_) {
    const ChunkId chunk = schedule().values[id].chunk;
    if (!is_current_[chunk] && !is_streamed(chunk))
      tensors_[id].reset(memory_[chunk], schedule().weights[plan.weight_in(chunk).value()].held_layout());
  }
  is_current_.assign(is_current_.size(), true);
  for (const ValueId id : dynamic_) slots_[id].reads_left = slots_[id].reads;
}

void Frame::release_input(size_t index) {
  const Value& input = schedule().values[schedule().inputs[index].value];
  const std::lock_guard lock(mutex_);
  if (input.sharing == Sharing::kNone || !memory_[input.chunk].data) return;
  set_memory(input.chunk, {});
  for (const Planned& planned : planned_) {
    const Value& value = schedule().values[planned.id];
    if (planned.chunk == input.chunk)
      tensors_[planned.id] = DeviceTensorND(value.comp_node, value.type.dtype);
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

void Frame::rebind_later(ValueId id) {
  std::ranges::lower_bound(planned_, id, {}, &Planned::id)->is_stale = true;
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
