#pragma once

#include "inlay/plan/plan.h"

namespace inlay::plan {

/// Throws `InternalError` unless every read of the plan finds what its producer wrote, for every allowed
/// size and every timing of the queues. It trusts neither the planner's lifetimes nor its forwarding
/// rules: it works from the operators' own facts, the addresses and the waits.
void verify_plan(const Plan& plan);

}  // namespace inlay::plan
