#pragma once

#include <exception>
#include <functional>
#include <vector>

#include "frame.h"
#include "inlay/core/allocation_meter.h"
#include "inlay/exec/plan_source.h"
#include "late_step.h"
#include "run_context.h"
#include "streaming/streamed_steps.h"

namespace inlay::exec {

class BodyFeed;

/// Runs single steps of a plan, as plain calls on the calling thread. Steps of different comp nodes may
/// run at the same time. A step whose values are all planned allocates nothing.
class StepRunner {
 public:
  /// The steps of a body come with a `feed`, and raise no events.
  StepRunner(RunContext& context, Frame& frame, BodyFeed* feed = nullptr);

  /// `meter` counts the tensors that the run allocates, and may be null.
  void begin_run(AllocationMeter* meter);
  /// May be called at any time between runs, too.
  void end_run();
  /// Once all queues are idle: the error of the first step whose kernel met bad data on an accelerator.
  std::exception_ptr take_device_fault();

  /// Whether `run` does anything for this step.
  bool has_work(size_t index) const { return has_work_[index]; }
  /// For an output, this ends its read: its callback must have been called, and its copies be done.
  void run(size_t index);
  /// Fills the arenas with junk, if the options ask for that.
  void poison_arena(size_t arena) const;

 private:
  struct Arguments {
    std::vector<const DeviceTensorND*> inputs;
    std::vector<DeviceTensorND*> outputs;
    std::vector<ValueId> dynamic_inputs;
    std::vector<ValueId> dynamic_outputs;
    /// The chunks that die between the queue's previous step and this one.
    std::vector<ChunkId> to_poison;
    /// The states whose old contents the step destroys.
    std::vector<size_t> overwritten_states;
    /// Whether the kernel is sure to fill its planned outputs where they lie, as inlay's own do.
    bool is_trusted = false;
    /// Null for a step whose values are all planned. It lasts from run to run, and keeps a late kernel's
    /// packed weights.
    std::unique_ptr<LateStep> unplanned;
    /// Runs a step with bodies in place of the plan's kernel.
    std::unique_ptr<Kernel> control;
  };

  void schedule_poison();
  void compute(size_t index);
  /// Gives the dynamic outputs their memory. False if a view was all that the step had to do.
  bool provide_outputs(size_t index);
  void launch(size_t index, const Kernel& kernel);
  void note_check(size_t index);
  bool sizes_itself(size_t index, size_t output) const;
  const VarType& output_type(size_t index, size_t output) const;

  RunContext& context_;
  PlanSource& source_;
  Frame& frame_;
  BodyFeed* feed_;
  const Schedule& schedule_;
  std::vector<bool> wanted_contiguous_;
  std::vector<Arguments> arguments_;
  /// By step. Most are views, and looking at each would cost a decoder much of its time.
  std::vector<bool> has_work_;
  /// The steps that are still to get their `control`, which takes a loaded plan.
  std::vector<size_t> control_steps_;
  /// Null if all weights are resident, and before the first run.
  std::unique_ptr<StreamedSteps> streamed_;
  AllocationMeter* meter_ = nullptr;
  /// By step, as `Accelerator::take_check` gives them. Empty if the plan has no accelerator.
  std::vector<std::function<void()>> checks_;
  /// Stands for the inputs that a kernel does not get.
  const DeviceTensorND absent_;
};

}  // namespace inlay::exec
