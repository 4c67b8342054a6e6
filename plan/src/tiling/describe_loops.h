#pragma once

#include "inlay/plan/plan.h"

namespace inlay::plan {

/// Tells the plan's summary what its loops run, and what their scratch holds.
void describe_loops(Plan& plan);

}  // namespace inlay::plan
