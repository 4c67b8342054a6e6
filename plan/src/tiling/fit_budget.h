#pragma once

#include <functional>

#include "inlay/plan/draft.h"
#include "inlay/plan/options.h"

namespace inlay::plan {

/// The passes from a program's final nodes to its draft.
using LayOut = std::function<Draft(Program)>;

struct Tiling;

/// `plain` is the untiled draft that the tiling was found for.
Draft lay_out_tiling(const Tiling& tiling, const Draft& plain, const GraphOptions& options,
                     const LayOut& lay_out);

bool is_over_budget(const Draft& draft, const GraphOptions& options);

/// The draft that the options' budget and `lean` choose, of `plain` and those that loops and
/// rematerialisation make of it. Throws `NotEnoughMemory` if none fits.
Draft fit_budget(Draft plain, const GraphOptions& options, WeightCache& cache, const LayOut& lay_out);

}  // namespace inlay::plan
