#pragma once

#include "budget.h"
#include "strategy.h"

namespace inlay::mem {

/// Packs a problem whose pins do not collide, and that needs at least `lower_bound` bytes. The result is
/// counted in bytes too.
Best solve(const Problem& whole, int64_t lower_bound, const PackOptions& options, const Interrupt& interrupt);

}  // namespace inlay::mem
