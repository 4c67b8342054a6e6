#pragma once

#include "body_feed.h"
#include "frame.h"
#include "step_runner.h"

namespace inlay::exec {

/// Runs one body's plan in one executor.
class BodyRun {
 public:
  BodyRun(RunContext& context, const std::shared_ptr<LoadedPlan>& plan, std::span<const WeightInput> weights);

  /// Gives the body its arena, and its weights from the inputs of the step's `call`.
  void enter(const KernelContext& call, std::span<std::byte> arena);
  /// Throws if the plan does not admit these.
  void set_dims(const DimValues& dims) { frame_.set_dims(dims); }
  /// `arguments` picks the body's inputs from `tensors`. A result is written where it lies if it has the
  /// right shape, and is otherwise replaced. `meter` counts what the steps allocate.
  void run(std::span<const DeviceTensorND* const> tensors, std::span<const size_t> arguments,
           std::span<DeviceTensorND* const> results, AllocationMeter* meter);

 private:
  void bind_input(ValueId id, const DeviceTensorND& tensor);
  void run_steps(AllocationMeter* meter);
  void hand_over(ValueId id, DeviceTensorND& result);

  std::span<const WeightInput> weights_;
  States& states_;
  Frame frame_;
  const Schedule& schedule_;
  BodyFeed feed_;
  StepRunner runner_;
};

}  // namespace inlay::exec
