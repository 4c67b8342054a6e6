#pragma once

#include <functional>

#include "inlay/plan/draft.h"
#include "inlay/plan/options.h"

namespace inlay::plan {

/// The passes from a program's final nodes to its draft.
using LayOut = std::function<Draft(Program)>;

/// The draft that the options' budget and `lean` choose, of `plain` and those that loops and
/// rematerialisation make of it. Throws `NotEnoughMemory` if none fits.
Draft fit_budget(Draft plain, const GraphOptions& options, WeightCache& cache, const LayOut& lay_out);

}  // namespace inlay::plan
