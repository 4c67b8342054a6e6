#pragma once

#include <memory>

#include "inlay/exec/control.h"
#include "run_context.h"

namespace inlay::exec {

/// What runs a step with bodies in one executor. Unlike other kernels it is for one thread at a time.
std::unique_ptr<Kernel> make_control_run(RunContext& context, const LoadedPlan& plan, size_t step);

}  // namespace inlay::exec
