#pragma once

#include "fit_budget.h"
#include "inlay/plan/make_plan.h"

namespace inlay::plan {

/// What the search for a tiling's order may hold under a memory limit.
inline constexpr size_t kTrialOrderSearchBytes = 1 << 20;

/// The fastest plan that keeps to the options' memory limit and budget: a tiling of `plain`, with the weights
/// that stay and those that stream. Throws `NotEnoughMemory` if there is none.
CompiledPlan fit_memory(Draft plain, const GraphOptions& options, const Host& host, WeightCache& cache,
                        const LayOut& lay_out);

}  // namespace inlay::plan
