#pragma once

#include "inlay/exec/loaded_plan.h"
#include "inlay/plan/options.h"
#include "inlay/rewrite/infer_and_fold.h"

namespace inlay::plan {

using rewrite::ShapeChoice;

struct CompiledPlan {
  exec::Plan plan;
  exec::Origins origins;
};

/// The whole pipeline, from an extracted program to a verified plan. It reads no weights.
/// `options.threads` must be positive. Throws `NotEnoughMemory` if a device's capacity is too small.
CompiledPlan make_plan(Program program, const ShapeChoice& shapes, const GraphOptions& options,
                       const CpuBackend& cpu, WeightCache& cache);

}  // namespace inlay::plan
