#pragma once

#include "inlay/exec/loop.h"
#include "inlay/exec/plan.h"

namespace inlay::exec {

/// Throws `InternalError` unless every read of the plan finds what its producer wrote, for every allowed
/// size and every timing of the queues. It trusts neither the planner's lifetimes nor its forwarding
/// rules: it works from the facts of the operators and back ends, the addresses and the waits.
void verify_plan(const Plan& plan, const CpuBackend& cpu);

/// The part of that for streamed weights: each arrives before it is read, and stays while it is in use.
void verify_transfers(const Plan& plan);

/// The part for a step with bodies, without the bodies' own plans.
void verify_calls(const Schedule& schedule, const Step& step);

/// The part for a loop: every tile finds the rows that it reads.
void verify_loop(const Loop& loop, std::string_view name);

}  // namespace inlay::exec
