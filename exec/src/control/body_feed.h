#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "inlay/exec/control.h"
#include "inlay/exec/weight_feed.h"

namespace inlay::exec {

/// Hands the streamed weights of a step on to the steps of its body.
class BodyFeed : private WeightFeed {
 public:
  BodyFeed(const Schedule& body, std::span<const WeightInput> weights) : inputs_(body.values.size()) {
    for (const WeightInput& weight : weights) inputs_[weight.value] = weight.input;
  }
  virtual ~BodyFeed() = default;

  /// `outer` is null if the step has no weight that is read on demand.
  void connect(WeightFeed* outer) { outer_ = outer; }
  bool supplies_value(ValueId id) const { return outer_ && inputs_[id] && outer_->supplies(*inputs_[id]); }

  /// In place of `kernel.run(call)`.
  void run_step(const Step& step, const Kernel& kernel, KernelContext& call);

 private:
  bool supplies(size_t input) const override { return supplies_value(step_->inputs[input]); }
  void run(const Kernel& kernel, const Operator& op, KernelContext& call, size_t operand,
           size_t input) override {
    outer_->run(kernel, op, call, operand, inputs_[step_->inputs[input]].value());
  }

  /// By value of the body, the input of the outer step.
  std::vector<std::optional<size_t>> inputs_;
  WeightFeed* outer_ = nullptr;
  /// The body's step that is running.
  const Step* step_ = nullptr;
};

}  // namespace inlay::exec
