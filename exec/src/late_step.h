#pragma once

#include <memory>

#include "frame.h"

namespace inlay::exec {

/// A step whose types only the run can tell, worked out for this run.
struct LateStep {
  VarTypes outputs;
  std::optional<View> view;
  /// Prepared already. If the device has no kernel, this one runs the operator on host copies.
  std::shared_ptr<const Kernel> kernel;
};

/// Needs the step's inputs to have been computed.
LateStep resolve_late_step(const Step& step, Frame& frame, const RunOptions& options, WeightCache& weights);

}  // namespace inlay::exec
