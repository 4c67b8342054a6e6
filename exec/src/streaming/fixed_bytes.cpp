#include "fixed_bytes.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"

namespace inlay::exec {
namespace {

// Measured, with the heap's own overhead.
constexpr size_t kValueBytes = 680;
constexpr size_t kAxisBytes = 88;
constexpr size_t kChunkBytes = 128;
constexpr size_t kStepBytes = 480;
constexpr size_t kKernelBytes = 1100;
constexpr size_t kOperandBytes = 48;
/// An input or output, with its binding and its part of a run's report.
constexpr size_t kPortBytes = 1536;
constexpr size_t kStageBytes = 2560;
constexpr size_t kSymbolicDimBytes = 256;
/// In the schedule and in a summary.
constexpr size_t kCopiesOfAName = 2;
/// Kernels keep up to 150 KiB on the stack, and a thread has a heap of its own.
constexpr size_t kThreadBytes = 224 << 10;

size_t symbolic_bytes(const Dims& dims) {
  return kSymbolicDimBytes * std::ranges::count(dims, false, &Dim::is_constant);
}

size_t loop_bytes(const Loop& loop) {
  size_t bytes = 0;
  for (const Stage& stage : loop.stages) {
    bytes += kStageBytes + kCopiesOfAName * 2 * stage.name.size() + symbolic_bytes(stage.type.shape) +
             kKernelBytes * std::max<size_t>(stage.packed_tiles.size(), 1);
  }
  for (const InnerLoop& inner : loop.inner_loops) bytes += loop_bytes(inner.loop);
  return bytes;
}

size_t table_bytes(const Schedule& schedule) {
  size_t bytes = kChunkBytes * schedule.chunks.size() +
                 kPortBytes * (schedule.inputs.size() + schedule.outputs.size() + schedule.states.size());
  for (const Value& value : schedule.values) {
    bytes += kValueBytes + kAxisBytes * value.type.rank() + kCopiesOfAName * value.name.size() +
             symbolic_bytes(value.type.shape) + symbolic_bytes(value.region.strides);
  }
  for (const Step& step : schedule.steps) {
    bytes += kStepBytes + kOperandBytes * step.inputs.size() + kCopiesOfAName * step.name.size() +
             (step.runs_kernel() ? kKernelBytes : 0);
    if (const auto* const op = as<LoopOp>(step.op)) bytes += loop_bytes(op->loop());
    // A body's schedule is held twice: by its step, and with its weights.
    for (const Body& body : bodies_of(step)) bytes += body.schedule ? table_bytes(*body.schedule) * 3 / 2 : 0;
  }
  return bytes;
}

/// Whether all that a run allocates has a bound.
bool has_bounds(const Schedule& schedule) {
  for (const Step& step : schedule.steps) {
    for (const Body& body : bodies_of(step)) {
      if (body.is_planned_late() || (body.schedule && !has_bounds(*body.schedule))) return false;
    }
  }
  return std::ranges::none_of(schedule.chunks, [](const Chunk& chunk) {
    return !chunk.size &&
           (chunk.storage == StorageClass::kCallerOutput || chunk.storage == StorageClass::kDynamic);
  });
}

/// A dynamic chunk lives from its producer to its last reader. With several queues, all may be alive at once.
size_t dynamic_peak(const Schedule& schedule, CompNode device) {
  constexpr size_t kPage = 4096;
  const size_t steps = schedule.steps.size();
  std::vector<size_t> ends(schedule.chunks.size());
  for (size_t index = steps; index-- > 0;) {
    const Step& step = schedule.steps[index];
    size_t viewed_until = index + 1;
    for (const ValueId id : step.outputs) {
      const Value& value = schedule.values[id];
      const bool lasts = value.kept || schedule.arenas.size() > 1;
      ends[value.chunk] = std::max(ends[value.chunk], lasts ? steps : index + 1);
      if (value.sharing == Sharing::kViewIfPossible) viewed_until = ends[value.chunk];
    }
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!schedule.needs(step, i)) continue;
      size_t& end = ends[schedule.values[step.inputs[i]].chunk];
      end = std::max(end, step.op && step.op->traits().retains_arguments ? steps : viewed_until);
    }
  }
  std::vector<size_t> freed(steps + 1);
  size_t live = 0;
  size_t peak = 0;
  const auto allocate = [&](ChunkId id, size_t end) {
    const Chunk& chunk = schedule.chunks[id];
    if (chunk.storage != StorageClass::kDynamic || (device.valid() && !share_memory(chunk.comp_node, device)))
      return;
    const size_t bytes = (chunk.size.value_or(0) + kPage - 1) / kPage * kPage;
    live += bytes;
    freed[end] += bytes;
  };
  for (size_t index = 0; index < steps; ++index) {
    live -= freed[index];
    const Step& step = schedule.steps[index];
    for (const ValueId id : step.outputs)
      allocate(schedule.values[id].chunk, ends[schedule.values[id].chunk]);
    if (step.scratch) allocate(*step.scratch, schedule.arenas.size() > 1 ? steps : index + 1);
    peak = std::max(peak, live);
    for (const Body& body : bodies_of(step))
      peak = std::max(peak, live + (body.schedule ? dynamic_peak(*body.schedule, device) : 0));
  }
  return peak;
}

FixedBytes count_on_device(const Plan& plan, CompNode device) {
  FixedBytes fixed{.dynamic = dynamic_peak(plan.schedule, device)};
  for (ChunkId id = 0; id < plan.schedule.chunks.size(); ++id) {
    const Chunk& chunk = plan.schedule.chunks[id];
    if (!share_memory(chunk.comp_node, device)) continue;
    fixed.is_bounded = fixed.is_bounded && chunk.size;
    if (chunk.storage == StorageClass::kState) fixed.state += chunk.size.value_or(0);
    if (chunk.storage == StorageClass::kPersistent && !plan.weight_in(id))
      fixed.shared += chunk.size.value_or(0);
  }
  return fixed;
}

}  // namespace

FixedBytes count_fixed_bytes(const Plan& plan, int threads, CompNode device) {
  if (device.valid()) return count_on_device(plan, device);
  const Schedule& schedule = plan.schedule;
  // One more thread reads weights, and each comp node has one for its queue.
  FixedBytes fixed{.tables = table_bytes(schedule),
                   .stacks = kThreadBytes * (static_cast<size_t>(threads) + schedule.arenas.size()),
                   .state = schedule.state_bytes(),
                   .dynamic = dynamic_peak(schedule, device)};
  for (const Schedule::Input& input : schedule.inputs) {
    if (schedule.is_in_state(input.value) && !input.on_device) continue;
    const VarType& type = schedule.values[input.value].type;
    const std::optional<int64_t> elements = upper_bound(type.shape);
    (input.on_device ? fixed.shared : fixed.inputs) +=
        static_cast<size_t>(elements.value_or(0)) * type.dtype.size();
    fixed.is_bounded = fixed.is_bounded && elements;
  }
  for (const Chunk& chunk : schedule.chunks) {
    if (chunk.storage == StorageClass::kCallerOutput) fixed.outputs += chunk.size.value_or(0);
  }
  fixed.is_bounded = fixed.is_bounded && has_bounds(schedule);
  return fixed;
}

}  // namespace inlay::exec
