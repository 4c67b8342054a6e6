#pragma once

#include <functional>

#include "inlay/plan/options.h"
#include "inlay/plan/plan.h"

namespace inlay::plan {

/// The passes from a program's final nodes to its verified and summarised plan.
using LayOut = std::function<Plan(Program)>;

/// The plan that the options' budget and `lean` choose, of `plain` and those that loops and recomputation
/// make of it. Throws `NotEnoughMemory` if none fits.
Plan fit_budget(Plan plain, const GraphOptions& options, const Backend& cpu, const LayOut& lay_out);

}  // namespace inlay::plan
