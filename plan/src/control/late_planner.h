#pragma once

#include "inlay/exec/control.h"
#include "inlay/opr/control_op.h"
#include "passes.h"

namespace inlay::plan {

/// `options` are those for a body, with the memory limit and the budget of the whole plan.
std::shared_ptr<exec::LatePlanner> make_late_planner(std::shared_ptr<const opr::OpenBody> body,
                                                     const GraphOptions& options, const Planning& planning);

}  // namespace inlay::plan
