#pragma once

#include "inlay/exec/loaded_plan.h"
#include "inlay/exec/plan_residency.h"
#include "inlay/plan/options.h"
#include "inlay/rewrite/infer_and_fold.h"

namespace inlay::plan {

using exec::CompiledPlan;
using rewrite::ShapeChoice;

/// The process that a plan is made in.
struct Host {
  /// With the graph and its constants. The planner adds the rest.
  exec::Surroundings surroundings;
  /// Called before a search for tilings, which needs memory. May be empty.
  std::function<void()> make_room;
  /// The plan may serve only one run, so a long search for a slightly faster one would not pay.
  bool is_in_a_hurry = false;
};

/// The whole pipeline, from an extracted program to a verified plan. It reads no weights.
/// `options.threads` must be positive. Throws `NotEnoughMemory` if a limit, a budget or a device's
/// capacity is too small.
CompiledPlan make_plan(Program program, const ShapeChoice& shapes, const GraphOptions& options,
                       const CpuBackend& cpu, WeightCache& cache, Host host = {});

}  // namespace inlay::plan
