#include "inlay/exec/states.h"

#include <algorithm>

#include "frame.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"

namespace inlay::exec {
namespace {

DeviceTensorND zeros(const TensorShape& shape, DType dtype) {
  static int64_t zero = 0;
  TensorLayout layout(shape, dtype);
  std::ranges::fill(layout.stride, 0);
  return DeviceTensorND::borrow(&zero, layout);
}

/// From float32 to float16, for the elements from `axis` on.
void round_elements(Half* target, const TensorLayout& to, const float* source, const TensorLayout& from,
                    size_t axis) {
  if (axis == from.ndim) {
    *target = static_cast<Half>(*source);
    return;
  }
  for (int64_t i = 0; i < from.extent(axis); ++i)
    round_elements(target + i * to.stride[axis], to, source + i * from.stride[axis], from, axis + 1);
}

DeviceTensorND dense_copy(const TensorND& source, DType dtype);

void copy_or_round(const TensorND& target, const TensorND& source) {
  if (target.dtype() == source.dtype()) return copy_elements(target, source);
  if (!target.in_host_memory()) return copy_elements(target, dense_copy(source, target.dtype()));
  if (!source.empty())
    round_elements(reinterpret_cast<Half*>(target.raw_ptr()), target.layout(), source.ptr<float>(),
                   source.layout(), 0);
}

/// In host memory.
DeviceTensorND dense_copy(const TensorND& source, DType dtype) {
  DeviceTensorND copy({}, source.shape(), dtype);
  copy_or_round(copy, source);
  return copy;
}

bool overlaps(const TensorND& tensor, const TensorStorage& memory) {
  const TensorLayout::Span span = tensor.layout().span();
  return tensor.raw_ptr() + span.high_byte > memory.data.get() &&
         tensor.raw_ptr() + span.low_byte < memory.data.get() + memory.size;
}

}  // namespace

void States::Slot::allocate(const TensorShape& shape, CompNode accelerator) {
  // The device may have no room for both.
  if (!tensor.in_host_memory()) tensor = dense_copy(tensor, tensor.dtype());
  memory = {};
  capacity.reset();
  home = accelerator;
  memory = TensorStorage::allocate(home.valid() ? home : CompNode::default_cpu(),
                                   shape.total_nr_elems() * tensor.dtype().size());
  capacity = shape;
}

bool States::Slot::has_room_for(const TensorShape& shape) const {
  return capacity && std::ranges::equal(shape.extents(), capacity->extents(), std::less_equal());
}

DeviceTensorND States::Slot::corner(const TensorShape& shape) const {
  TensorLayout layout(capacity.value(), tensor.dtype());
  static_cast<TensorShape&>(layout) = shape;
  return DeviceTensorND(home).reset(memory, layout);
}

void States::Slot::store(const TensorND& value) {
  const DeviceTensorND stored = corner(value.shape());
  copy_or_round(stored, value);
  tensor = stored;
}

States::States(const Signature& signature) : signature_(signature), slots_(signature.states.size()) {
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Dims empty(signature.states[index].first_shape.size());
    slots_[index].tensor = zeros(evaluate_shape(empty), input(index).dtype);
    for (const Dim& extent : input(index).declared_shape.value())
      slots_[index].bounded_shape.push_back(with_bounds(extent, signature));
  }
}

void States::shape_unset(const InputShapes& shapes, InputTensors inputs) {
  if (std::ranges::all_of(slots_, &Slot::is_set)) return;
  given_.assign(inputs.begin(), inputs.end());
  for (size_t index = 0; index < slots_.size(); ++index) {
    if (!slots_[index].is_set) given_[signature_.states[index].input] = nullptr;
  }
  const DimValues known = shapes.solve_for_first_state(given_);
  for (size_t index = 0; index < slots_.size(); ++index) {
    if (!slots_[index].is_set)
      slots_[index].tensor = zeros(shapes.first_shape(signature_.states[index], known), input(index).dtype);
  }
}

void States::check_whole(size_t index) const {
  if (!slots_[index].is_lost || !slots_[index].is_set) return;
  fail("state '{}' was lost when a run failed while writing over it; reset the state, or set it",
       input(index).name);
}

void States::begin_run(const Schedule& schedule) {
  for (const Schedule::State& state : schedule.states) {
    if (state.is_shared_tensor) continue;
    check_whole(state.index);
    Slot& slot = slots_[state.index];
    const CompNode reader = schedule.values[state.value].comp_node;
    const CompNode home = reader.is_host() ? CompNode() : reader;
    if (slot.capacity != state.capacity || slot.home != home) slot.allocate(state.capacity, home);
    check_room(state.index, slot.tensor.shape());
    if (slot.tensor.storage().data != slot.memory.data) slot.store(slot.tensor);
    slot.next_shape = slot.tensor.shape();
  }
}

void States::check_room(size_t index, const TensorShape& shape) const {
  const Slot& slot = slots_[index];
  const Dims& declared = input(index).declared_shape.value();
  for (size_t axis = 0; axis < shape.ndim; ++axis) {
    const Dim& extent = slot.bounded_shape[axis];
    if (!extent.is_constant() || extent.value() == shape.extent(axis)) continue;
    fail("state '{}' has the shape {}, and its next value cannot be {}", input(index).name,
         to_string(slot.bounded_shape), shape.to_string());
  }
  if (slot.has_room_for(shape)) return;
  std::set<std::string> dims;
  for (size_t axis = 0; axis < shape.ndim; ++axis) {
    if (shape[axis] > slot.capacity.value()[axis]) collect_symbols(declared[axis], dims);
  }
  fail("state '{}' would get the shape {}, over its capacity of {}{}", input(index).name, shape.to_string(),
       slot.capacity.value().to_string(),
       dims.empty() ? "" : "; reset it or cut it back, or give " + quoted_list(dims) + " a higher bound");
}

void States::check_room(const Frame& frame) const {
  const Schedule& schedule = frame.schedule();
  for (const Schedule::State& state : schedule.states) {
    if (state.is_shared_tensor || !state.next) continue;
    if (const VarType& next = schedule.values[*state.next].type; next.has_known_shape())
      check_room(state.index, evaluate_shape(next.shape, frame.dims()));
  }
}

TensorShape States::next_shape(const Schedule::State& state, Frame& frame) const {
  TensorShape shape = frame.tensor(state.next.value()).shape();
  const std::optional<size_t> axis = signature_.states[state.index].growing_axis;
  if (!state.length || !axis) return shape;
  const DeviceTensorND& count = frame.tensor(*state.length);
  int64_t on_host = 0;
  copy_elements(HostTensorND::borrow(&on_host, {{1}, count.dtype()}), count);
  const int64_t length = load_integer(&on_host, count.dtype());
  if (length < 0 || length > shape.extent(*axis))
    fail("state '{}' cannot keep {} of {} positions", input(state.index).name, length, shape[*axis]);
  shape[*axis] = static_cast<size_t>(length);
  return shape;
}

void States::take_next_values(Frame& frame) {
  const Schedule& schedule = frame.schedule();
  const auto is_given = [](const Schedule::State& state) { return state.next && !state.is_shared_tensor; };
  for (const Schedule::State& state : schedule.states) {
    if (is_given(state)) check_room(state.index, slots_[state.index].next_shape = next_shape(state, frame));
  }
  for (const Schedule::State& state : schedule.states) {
    if (!is_given(state) || schedule.is_in_state(state.next.value())) continue;
    Slot& slot = slots_[state.index];
    const DeviceTensorND& next = frame.tensor(state.next.value());
    TensorLayout kept = next.layout();
    static_cast<TensorShape&>(kept) = slot.next_shape;
    slot.is_lost = true;
    copy_elements(slot.corner(kept), next.sub(kept));
  }
}

void States::commit() {
  for (Slot& slot : slots_) {
    slot.tensor = slot.corner(slot.next_shape);
    slot.is_set = true;
    slot.is_lost = false;
  }
}

HostTensorND States::read(size_t index) const {
  check_whole(index);
  const Slot& slot = slots_[index];
  return HostTensorND::make_proxy(slot.is_set && slot.tensor.in_host_memory()
                                      ? slot.tensor
                                      : dense_copy(slot.tensor, input(index).dtype));
}

void States::check_value(size_t index, const TensorND& value) const {
  const auto& [name, dtype, declared] =
      std::tie(input(index).name, input(index).dtype, input(index).declared_shape.value());
  const bool is_rounded = value.dtype() == dtype::Float32() && dtype == dtype::Float16();
  if (value.dtype() != dtype && !is_rounded)
    fail("state '{}' must be {}, not {}", name, dtype.name(), value.dtype().name());
  bool fits = value.shape().ndim == declared.size();
  for (size_t axis = 0; fits && axis < declared.size(); ++axis) {
    const Dim& most = slots_[index].bounded_shape[axis];
    const int64_t extent = value.shape().extent(axis);
    fits = most.is_constant() ? extent == most.value() : extent <= upper_bound({&most, 1}).value_or(extent);
  }
  if (!fits) {
    fail("state '{}' has the shape {}, and within its dims' bounds that cannot be {}", name,
         to_string(declared), value.shape().to_string());
  }
}

std::optional<TensorShape> States::bounded_capacity(size_t index) const {
  Dims capacity;
  for (const Dim& extent : slots_[index].bounded_shape) {
    const std::optional<int64_t> most = upper_bound({&extent, 1});
    if (!most) return std::nullopt;
    capacity.emplace_back(*most);
  }
  return evaluate_shape(capacity);
}

void States::write(size_t index, const TensorND& value) {
  check_value(index, value);
  Slot& slot = slots_[index];
  // Before the first run too, so that the state is never held twice.
  if (const std::optional<TensorShape> capacity = bounded_capacity(index); capacity && !slot.capacity)
    slot.allocate(*capacity, {});
  if (slot.has_room_for(value.shape()) && !overlaps(value, slot.memory)) {
    slot.store(value);
  } else {
    slot.tensor = dense_copy(value, input(index).dtype);
  }
  slot.is_set = true;
  slot.is_lost = false;
}

void States::reset() {
  for (Slot& slot : slots_) slot.is_set = slot.is_lost = false;
}

size_t States::length() const {
  size_t longest = 0;
  for (size_t index = 0; index < slots_.size(); ++index) {
    const std::optional<size_t> axis = signature_.states[index].growing_axis;
    if (axis && slots_[index].is_set) longest = std::max(longest, slots_[index].tensor.shape(*axis));
  }
  return longest;
}

void States::truncate(size_t length) {
  if (std::ranges::none_of(signature_.states,
                           [](const auto& state) { return state.growing_axis.has_value(); }))
    fail("no state grows, so none can be cut back");
  if (length > this->length())
    fail("the state holds {} positions, and cannot be cut to {}", this->length(), length);
  for (size_t index = 0; index < slots_.size(); ++index) {
    const std::optional<size_t> axis = signature_.states[index].growing_axis;
    if (!axis) continue;
    TensorLayout layout = slots_[index].tensor.layout();
    layout[*axis] = std::min(layout[*axis], length);
    slots_[index].tensor = slots_[index].tensor.sub(layout);
  }
}

void States::copy_from(const States& other) {
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Slot& original = other.slots_[index];
    if (!original.is_set) continue;
    // Straight into memory of the same capacity, so that the fork never holds a state twice.
    if (original.capacity) slots_[index].allocate(*original.capacity, original.home);
    write(index, original.tensor);
    slots_[index].is_lost = original.is_lost;
  }
}

}  // namespace inlay::exec
