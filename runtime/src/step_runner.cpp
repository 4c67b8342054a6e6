#include "step_runner.h"

#include <algorithm>
#include <array>

#include "inlay/core/device.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/events.h"
#include "inlay/core/fail.h"

namespace inlay {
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

}  // namespace

StepRunner::StepRunner(const Compilation& compilation, Frame& frame)
    : compilation_(compilation),
      frame_(frame),
      plan_(frame.plan()),
      wanted_contiguous_(plan_.program.wanted_contiguous()) {
  for (const Node& node : plan_.program.nodes) {
    Arguments& arguments = arguments_.emplace_back();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      arguments.inputs.push_back(node.op->input_use(i) == InputUse::kDeviceValue ? &frame.tensor(id)
                                                                                 : &absent_);
      if (plan_.program.needs(node, i) && plan_.storage.is_dynamic(id))
        arguments.dynamic_inputs.push_back(id);
    }
    for (const ValueId id : node.outputs) {
      arguments.outputs.push_back(&frame.tensor(id));
      if (plan_.storage.is_dynamic(id)) arguments.dynamic_outputs.push_back(id);
    }
    if (!arguments.dynamic_outputs.empty()) arguments.view = plan_.program.forwarding(node).view;
  }
  if (compilation.options().poison_dead_memory) schedule_poison();
}

void StepRunner::schedule_poison() {
  for (mem::ChunkId id = 0; id < plan_.storage.chunks.size(); ++id) {
    const mem::Chunk& chunk = plan_.storage.chunks[id];
    if (chunk.storage != mem::StorageClass::kStatic) continue;
    size_t step = chunk.end_step;
    while (step < arguments_.size() && plan_.program.nodes[step].comp_node != chunk.comp_node) ++step;
    if (step < arguments_.size()) arguments_[step].to_poison.push_back(id);
  }
}

void StepRunner::poison_arena(size_t arena) const {
  if (!compilation_.options().poison_dead_memory) return;
  fill_with_junk(plan_.arenas[arena].comp_node, {frame_.arena(arena).data.get(), frame_.arena(arena).size});
}

bool StepRunner::has_work(size_t step) const {
  const Arguments& arguments = arguments_[step];
  return plan_.steps[step].kernel || plan_.steps[step].is_late || !arguments.dynamic_inputs.empty() ||
         !arguments.to_poison.empty();
}

void StepRunner::run(size_t step) {
  const Arguments& arguments = arguments_[step];
  for (const mem::ChunkId chunk : arguments.to_poison) {
    fill_with_junk(plan_.program.nodes[step].comp_node, frame_.static_bytes(chunk));
  }
  if (plan_.steps[step].kernel || plan_.steps[step].is_late) compute(step);
  for (const ValueId id : arguments.dynamic_outputs) frame_.publish(id);
  for (const ValueId id : arguments.dynamic_inputs) frame_.finish_read(id);
}

const VarType& StepRunner::output_type(size_t step, size_t output) const {
  if (plan_.steps[step].is_late) return arguments_[step].late.outputs[output];
  return plan_.program.values[plan_.program.nodes[step].outputs[output]].type;
}

bool StepRunner::sizes_itself(size_t step, size_t output) const {
  const Value& value = plan_.program.values[plan_.program.nodes[step].outputs[output]];
  return has_any(value.flags, VarFlag::NO_SYS_MEM_ALLOC) || !output_type(step, output).has_known_shape();
}

void StepRunner::compute(size_t step) {
  const Node& node = plan_.program.nodes[step];
  Arguments& arguments = arguments_[step];
  const bool is_late = plan_.steps[step].is_late;
  if (is_late) {
    arguments.late = resolve_late_step(node, frame_, compilation_.weights());
    arguments.view = arguments.late.view;
  }
  const bool is_all_planned = !is_late && arguments.dynamic_outputs.empty();
  if (!is_all_planned && !provide_outputs(step)) return;
  bool has_elements = false;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    has_elements = has_elements || !arguments.outputs[i]->empty() || sizes_itself(step, i);
  }
  if (has_elements) launch(step, is_late ? *arguments.late.kernel : *plan_.steps[step].kernel);

  // Views and the caller's buffers would go on showing the planned bytes.
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (plan_.storage.is_dynamic(node.outputs[i]) || frame_.is_as_bound(node.outputs[i])) continue;
    fail("'{}' replaced or resized output {}, which it must fill where it lies", node.name, i);
  }
  // Readers were planned for the inferred type, so a kernel's own memory must have it.
  for (size_t i = 0; !is_all_planned && i < node.outputs.size(); ++i) {
    const VarType& type = output_type(step, i);
    const TensorShape& shape = arguments.outputs[i]->shape();
    if (type.has_known_shape() ? shape == evaluate_shape(type.shape, frame_.dims())
                               : shape.ndim == type.rank())
      continue;
    fail("'{}' gave output {} the shape {}, but inferred {}", node.name, i, shape.to_string(),
         to_string(type.shape));
  }
}

bool StepRunner::provide_outputs(size_t step) {
  const Node& node = plan_.program.nodes[step];
  const Arguments& arguments = arguments_[step];
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const ValueId id = node.outputs[i];
    if (sizes_itself(step, i)) continue;
    const VarType& type = output_type(step, i);
    const TensorShape shape = evaluate_shape(type.shape, frame_.dims());
    if (!plan_.storage.is_dynamic(id)) {
      if (shape == frame_.tensor(id).shape()) continue;
      fail("'{}' has the shape {} in this run, but was planned as {}", node.name, shape.to_string(),
           frame_.tensor(id).shape().to_string());
    }
    if (plan_.storage.bindings[id].kind == mem::Binding::Kind::kViewIfPossible) {
      const auto viewed = apply_view(*arguments.inputs[0], *arguments.view, shape, type.dtype, frame_.dims());
      if (viewed && (!wanted_contiguous_[id] || viewed->layout().is_contiguous())) {
        frame_.tensor(id) = *viewed;
        return false;
      }
    }
    frame_.tensor(id) = allocate(plan_.program.values[id], type, shape);
  }
  return true;
}

void StepRunner::launch(size_t step, const Kernel& kernel) {
  const Node& node = plan_.program.nodes[step];
  KernelContext context{arguments_[step].inputs, arguments_[step].outputs, {}, frame_.dims(), node.comp_node};
  const std::optional<mem::ChunkId> scratch = plan_.steps[step].workspace;
  TensorStorage dynamic_scratch;
  if (scratch && plan_.storage.chunks[*scratch].storage == mem::StorageClass::kStatic) {
    context.workspace = frame_.static_bytes(*scratch);
  } else if (scratch || plan_.steps[step].is_late) {
    const auto bytes =
        static_cast<size_t>(std::max<int64_t>(kernel.workspace_bytes().evaluate(frame_.dims()), 0));
    dynamic_scratch = TensorStorage::allocate(node.comp_node, bytes);
    context.workspace = {dynamic_scratch.data.get(), bytes};
  }
  EventBus& events = compilation_.graph().event();
  const event::KernelEvent details{{node.origin, node.comp_node}, step, &frame_.dims()};
  events.signal(event::BeforeKernel{details});
  try {
    kernel.run(context);
  } catch (const InvalidArgument& error) {
    fail("{} '{}': {}", node.op->name(), node.name, error.what());
  }
  events.signal(event::AfterKernel{details});
}

}  // namespace inlay
