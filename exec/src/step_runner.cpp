#include "step_runner.h"

#include <algorithm>
#include <array>

#include "control/body_feed.h"
#include "control/control_run.h"
#include "inlay/core/accelerator.h"
#include "inlay/core/builtin_operator.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/events.h"
#include "inlay/core/fail.h"
#include "inlay/opr/cache_write_op.h"

namespace inlay::exec {
namespace {

// All ones is a NaN in every float type.
void fill_with_junk(CompNode comp_node, std::span<std::byte> bytes) {
  std::array<std::byte, 16 << 10> junk;
  junk.fill(std::byte{0xff});
  for (size_t done = 0; done < bytes.size(); done += junk.size()) {
    comp_node.device().copy_to_device(bytes.data() + done, junk.data(),
                                      std::min(junk.size(), bytes.size() - done));
  }
}

DeviceTensorND allocate(const Value& value, const VarType& type, const TensorShape& shape) {
  const TensorLayout layout = Region::dense({type.dtype, to_dims(shape)}, value.order).evaluate({});
  DeviceTensorND tensor(value.comp_node);
  return tensor.reset(TensorStorage::allocate(value.comp_node, layout.span().dist_byte(), type.alignment),
                      layout);
}

// Writing a cache that has just been extended fills the new room, and what the caller has marked as padding.
bool overwrites_state(const Schedule& schedule, const Step& step, ValueId output) {
  if (!step.runs_kernel() || !schedule.is_in_state(output) || schedule.state_of(output).is_shared_tensor)
    return false;
  return schedule.values[output].sharing != Sharing::kAppend &&
         !(as<opr::CacheWriteOp>(step.op) && schedule.values[step.inputs[0]].sharing == Sharing::kAppend);
}

std::string blame(const Step& step, const InvalidArgument& error) {
  return fmt::format("{} '{}': {}", step.op->name(), step.name, error.what());
}

}  // namespace

StepRunner::StepRunner(RunContext& context, Frame& frame, BodyFeed* feed)
    : context_(context),
      source_(context.source),
      frame_(frame),
      feed_(feed),
      schedule_(frame.schedule()),
      wanted_contiguous_(schedule_.values.size()) {
  const CpuBackend& cpu = *source_.run_options().cpu;
  arguments_.reserve(schedule_.steps.size());
  for (const Step& step : schedule_.steps) {
    if (as<ControlOp>(step.op)) control_steps_.push_back(arguments_.size());
    Arguments& arguments = arguments_.emplace_back();
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const ValueId id = step.inputs[i];
      const bool is_data = step.input_use(i) == InputUse::kDeviceValue;
      arguments.inputs.push_back(is_data ? &frame.tensor(id) : &absent_);
      if (is_data && !accepts_strides(step, i, cpu)) wanted_contiguous_[id] = true;
      if (schedule_.needs(step, i) && schedule_.is_dynamic(id)) arguments.dynamic_inputs.push_back(id);
    }
    for (const ValueId id : step.outputs) {
      arguments.outputs.push_back(&frame.tensor(id));
      if (schedule_.is_dynamic(id)) arguments.dynamic_outputs.push_back(id);
      if (overwrites_state(schedule_, step, id))
        arguments.overwritten_states.push_back(schedule_.state_of(id).index);
    }
    if (!arguments.dynamic_outputs.empty() || step.kind == Step::Kind::kLate)
      arguments.unplanned = std::make_unique<LateStep>();
    const auto supplies_memory = [&](ValueId id) {
      return has_any(schedule_.values[id].flags, VarFlag::NO_SYS_MEM_ALLOC);
    };
    arguments.is_trusted = !arguments.unplanned && as<BuiltinOperator>(step.op) && step.comp_node.is_host() &&
                           std::ranges::none_of(step.outputs, supplies_memory);
    if (!arguments.dynamic_outputs.empty())
      arguments.unplanned->view = frame.loaded().plan().forwarding(step, cpu).view;
  }
  if (source_.run_options().poison_dead_memory) schedule_poison();
  if (main_accelerator(schedule_).valid()) checks_.resize(arguments_.size());
  for (size_t index = 0; index < arguments_.size(); ++index) {
    has_work_.push_back(schedule_.steps[index].runs_kernel() || !arguments_[index].dynamic_inputs.empty() ||
                        !arguments_[index].to_poison.empty());
  }
}

void StepRunner::schedule_poison() {
  for (ChunkId id = 0; id < schedule_.chunks.size(); ++id) {
    const Chunk& chunk = schedule_.chunks[id];
    if (chunk.storage != StorageClass::kStatic) continue;
    size_t index = chunk.end_step;
    while (index < arguments_.size() && schedule_.steps[index].comp_node != chunk.comp_node) ++index;
    if (index < arguments_.size()) arguments_[index].to_poison.push_back(id);
  }
}

void StepRunner::poison_arena(size_t arena) const {
  if (!source_.run_options().poison_dead_memory) return;
  fill_with_junk(schedule_.arenas[arena].comp_node,
                 {frame_.arena(arena).data.get(), frame_.arena(arena).size});
}

void StepRunner::begin_run(AllocationMeter* meter) {
  meter_ = meter;
  for (; !control_steps_.empty(); control_steps_.pop_back())
    arguments_[control_steps_.back()].control =
        make_control_run(context_, frame_.loaded(), control_steps_.back());
  if (frame_.loaded().plan().residency.transfers.empty()) return;
  const AllocationMeter::Scope unmetered(nullptr);
  if (!streamed_) streamed_ = std::make_unique<StreamedSteps>(frame_, source_.run_options().threads);
  streamed_->begin_run();
}

void StepRunner::end_run() {
  if (streamed_) streamed_->end_run();
}

std::exception_ptr StepRunner::take_device_fault() {
  std::exception_ptr first;
  for (size_t index = 0; index < checks_.size(); ++index) try {
      if (const std::function<void()> check = std::exchange(checks_[index], nullptr); check && !first)
        check();
    } catch (const InvalidArgument& error) {
      first = std::make_exception_ptr(InvalidArgument(blame(schedule_.steps[index], error)));
    }
  return first;
}

void StepRunner::run(size_t index) {
  if (!has_work_[index] && !(streamed_ && streamed_->serves(index))) return;
  const Arguments& arguments = arguments_[index];
  for (const ChunkId chunk : arguments.to_poison) {
    fill_with_junk(schedule_.steps[index].comp_node, frame_.static_bytes(chunk));
  }
  if (schedule_.steps[index].runs_kernel()) {
    context_.throw_if_cancelled();
    for (const size_t state : arguments.overwritten_states) context_.states.note_overwrite(state);
    const AllocationMeter::Scope metered(meter_);
    compute(index);
  }
  if (streamed_ && streamed_->serves(index)) streamed_->finish(index);
  for (const ValueId id : arguments.dynamic_outputs) frame_.publish(id);
  for (const ValueId id : arguments.dynamic_inputs) frame_.finish_read(id);
}

const VarType& StepRunner::output_type(size_t index, size_t output) const {
  if (schedule_.steps[index].kind == Step::Kind::kLate) return arguments_[index].unplanned->outputs[output];
  return schedule_.values[schedule_.steps[index].outputs[output]].type;
}

bool StepRunner::sizes_itself(size_t index, size_t output) const {
  const Value& value = schedule_.values[schedule_.steps[index].outputs[output]];
  return has_any(value.flags, VarFlag::NO_SYS_MEM_ALLOC) || !output_type(index, output).has_known_shape();
}

void StepRunner::compute(size_t index) {
  const Step& step = schedule_.steps[index];
  Arguments& arguments = arguments_[index];
  if (arguments.is_trusted) {
    if (!std::ranges::all_of(arguments.outputs, &DeviceTensorND::empty))
      launch(index, *frame_.loaded().kernel(index));
    return;
  }
  for (const ValueId id : step.outputs) {
    if (!schedule_.is_dynamic(id)) frame_.rebind_later(id);
  }
  const bool is_late = schedule_.steps[index].kind == Step::Kind::kLate;
  if (is_late)
    *arguments.unplanned = resolve_late_step(step, frame_, source_.run_options(), source_.weights());
  const bool is_all_planned = !arguments.unplanned;
  if (!is_all_planned && !provide_outputs(index)) return;
  bool has_elements = false;
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    has_elements = has_elements || !arguments.outputs[i]->empty() || sizes_itself(index, i);
  }
  const Kernel* const own = is_late ? arguments.unplanned->kernel.get() : arguments.control.get();
  if (has_elements) launch(index, own ? *own : *frame_.loaded().kernel(index));

  // Views and the caller's buffers would go on showing the planned bytes.
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (schedule_.is_dynamic(step.outputs[i]) || frame_.is_as_bound(step.outputs[i])) continue;
    fail("'{}' replaced or resized output {}, which it must fill where it lies", step.name, i);
  }
  // Readers were planned for the inferred type, so a kernel's own memory must have it.
  for (size_t i = 0; !is_all_planned && i < step.outputs.size(); ++i) {
    const VarType& type = output_type(index, i);
    const TensorShape& shape = arguments.outputs[i]->shape();
    if (type.has_known_shape() ? shape == evaluate_shape(type.shape, frame_.dims())
                               : shape.ndim == type.rank())
      continue;
    fail("'{}' gave output {} the shape {}, but inferred {}", step.name, i, shape.to_string(),
         to_string(type.shape));
  }
}

bool StepRunner::provide_outputs(size_t index) {
  const Step& step = schedule_.steps[index];
  const Arguments& arguments = arguments_[index];
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const ValueId id = step.outputs[i];
    if (sizes_itself(index, i)) continue;
    const VarType& type = output_type(index, i);
    const TensorShape shape = evaluate_shape(type.shape, frame_.dims());
    if (!schedule_.is_dynamic(id)) {
      if (shape == frame_.tensor(id).shape()) continue;
      fail("'{}' has the shape {} in this run, but was planned as {}", step.name, shape.to_string(),
           frame_.tensor(id).shape().to_string());
    }
    if (schedule_.values[id].sharing == Sharing::kViewIfPossible) {
      const auto viewed =
          apply_view(*arguments.inputs[0], *arguments.unplanned->view, shape, type.dtype, frame_.dims());
      if (viewed && (!wanted_contiguous_[id] || viewed->layout().is_contiguous())) {
        frame_.tensor(id) = *viewed;
        return false;
      }
    }
    frame_.tensor(id) = allocate(schedule_.values[id], type, shape);
  }
  return true;
}

// Also after an error, or the queue's next step would be blamed for what this one has met.
void StepRunner::note_check(size_t index) {
  if (checks_.empty()) return;
  if (Accelerator* const accelerator = Accelerator::of(schedule_.steps[index].comp_node))
    checks_[index] = accelerator->take_check();
}

void StepRunner::launch(size_t index, const Kernel& kernel) {
  const Step& step = schedule_.steps[index];
  KernelContext context{
      arguments_[index].inputs, arguments_[index].outputs, {}, frame_.dims(), step.comp_node};
  const std::optional<ChunkId> scratch = schedule_.steps[index].scratch;
  TensorStorage dynamic_scratch;
  if (scratch && schedule_.chunks[*scratch].storage == StorageClass::kStatic) {
    context.workspace = frame_.static_bytes(*scratch);
  } else if (scratch || schedule_.steps[index].kind == Step::Kind::kLate) {
    const auto bytes =
        static_cast<size_t>(std::max<int64_t>(kernel.workspace_bytes().evaluate(frame_.dims()), 0));
    dynamic_scratch = TensorStorage::allocate(step.comp_node, bytes);
    context.workspace = {dynamic_scratch.data.get(), bytes};
  }
  EventBus& events = source_.events();
  const event::KernelEvent details{{frame_.loaded().origin_of(index), step.comp_node}, index, &frame_.dims()};
  if (!feed_) events.signal(event::BeforeKernel{details});
  try {
    if (streamed_ && streamed_->serves(index)) {
      streamed_->run(index, kernel, context);
    } else {
      feed_ ? feed_->run_step(step, kernel, context) : kernel.run(context);
    }
  } catch (const InvalidArgument& error) {
    note_check(index);
    throw InvalidArgument(blame(step, error));
  } catch (...) {
    note_check(index);
    throw;
  }
  note_check(index);
  if (!feed_) events.signal(event::AfterKernel{details});
}

}  // namespace inlay::exec
