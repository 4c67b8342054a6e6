#pragma once

#include <functional>

#include "inlay/plan/options.h"
#include "inlay/plan/plan.h"

namespace inlay::plan {

/// The passes from a program's final nodes to its plan.
using LayOut = std::function<Plan(Program)>;

/// The plan that the options' budget and `lean` choose, of `plain` and those that loops and rematerialisation
/// make of it. Throws `NotEnoughMemory` if none fits.
Plan fit_budget(Plan plain, const GraphOptions& options, WeightCache& cache, const LayOut& lay_out);

}  // namespace inlay::plan
