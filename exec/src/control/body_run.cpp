#include "body_run.h"

#include <memory>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"

namespace inlay::exec {
namespace {

std::span<std::byte> bytes_of(const DeviceTensorND& tensor) {
  return {tensor.raw_ptr(), tensor.layout().span().dist_byte()};
}

}  // namespace

BodyRun::BodyRun(RunContext& context, const std::shared_ptr<LoadedPlan>& plan,
                 std::span<const WeightInput> weights)
    : weights_(weights),
      states_(context.states),
      frame_(plan),
      schedule_(frame_.schedule()),
      feed_(schedule_, weights),
      runner_(context, frame_, &feed_) {}

void BodyRun::enter(const KernelContext& call, std::span<std::byte> arena) {
  void* start = arena.data();
  size_t room = arena.size();
  for (const Arena& wanted : schedule_.arenas) {
    if (wanted.bytes > 0 && !std::align(wanted.alignment, wanted.bytes, start, room))
      fail("its scratch has no room for its body's arena");
  }
  frame_.place_own_chunks(static_cast<std::byte*>(start));
  feed_.connect(call.weight_feed);
  for (const WeightInput& weight : weights_) {
    const Value& value = schedule_.values[weight.value];
    if (value.sharing != Sharing::kNone && !feed_.supplies_value(weight.value))
      frame_.place(value.chunk, bytes_of(call.input(weight.input)));
  }
}

void BodyRun::bind_input(ValueId id, const DeviceTensorND& tensor) {
  const Value& value = schedule_.values[id];
  if (value.sharing == Sharing::kNone || schedule_.is_in_state(id)) return;
  if (const TensorShape planned = frame_.shape_of(id); planned != tensor.shape()) {
    fail("'{}' has the shape {} in this run, but was planned as {}", value.name, tensor.shape().to_string(),
         planned.to_string());
  }
  frame_.place(value.chunk, bytes_of(tensor));
}

void BodyRun::run(std::span<const DeviceTensorND* const> tensors, std::span<const size_t> arguments,
                  std::span<DeviceTensorND* const> results, AllocationMeter* meter) {
  for (size_t i = 0; i < arguments.size(); ++i) bind_input(schedule_.inputs[i].value, *tensors[arguments[i]]);
  for (size_t i = 0; i < results.size(); ++i) {
    const ValueId id = schedule_.outputs[i];
    if (schedule_.is_dynamic(id)) continue;
    const Value& value = schedule_.values[id];
    if (const TensorShape shape = frame_.shape_of(id); shape != results[i]->shape())
      *results[i] = DeviceTensorND(value.comp_node, shape, value.type.dtype);
    frame_.place(value.chunk, bytes_of(*results[i]));
  }
  states_.check_room(frame_);
  for (const Schedule::State& state : schedule_.states) {
    const TensorStorage& memory = states_.memory(state.index);
    frame_.place(schedule_.values[state.value].chunk, {memory.data.get(), memory.size});
  }
  frame_.bind_placed();
  run_steps(meter);
  for (size_t i = 0; i < results.size(); ++i) {
    if (schedule_.is_dynamic(schedule_.outputs[i])) hand_over(schedule_.outputs[i], *results[i]);
  }
  frame_.release_dynamic();
}

void BodyRun::run_steps(AllocationMeter* meter) {
  runner_.begin_run(meter);
  try {
    for (size_t index = 0; index < schedule_.steps.size(); ++index) runner_.run(index);
    states_.take_next_values(frame_);
  } catch (...) {
    runner_.end_run();
    frame_.release_dynamic();
    throw;
  }
  runner_.end_run();
}

// A view may show bytes that the outer plan is about to reuse, so only an allocation is passed on.
void BodyRun::hand_over(ValueId id, DeviceTensorND& result) {
  const DeviceTensorND& made = frame_.tensor(id);
  if (result.shape() != made.shape()) {
    const bool is_own = schedule_.values[id].sharing == Sharing::kOwn && made.layout().is_contiguous();
    result = is_own ? made : DeviceTensorND(made.comp_node(), made.shape(), made.dtype());
    if (is_own) return;
  }
  copy_elements(result, made);
}

}  // namespace inlay::exec
