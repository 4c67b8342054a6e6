#pragma once

#include <atomic>
#include <vector>

#include "inlay/core/cancelled.h"
#include "inlay/exec/plan_source.h"
#include "inlay/exec/states.h"

namespace inlay::exec {

class LateRun;

/// What the steps of one executor's plan share, at all depths.
struct RunContext {
  PlanSource& source;
  const std::atomic<bool>& is_cancelled;
  States& states;
  /// Under a memory limit, each gives way when another needs a plan.
  std::vector<LateRun*> late_runs;

  void throw_if_cancelled() const {
    if (is_cancelled.load(std::memory_order_relaxed)) throw Cancelled();
  }
};

}  // namespace inlay::exec
