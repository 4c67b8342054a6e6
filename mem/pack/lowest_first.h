#pragma once

#include <optional>

#include "budget.h"
#include "problem.h"

namespace inlay::mem {

/// Fills from the bottom up: the lowest ledge of the skyline takes the earliest item of `order` that lies
/// within it, and is given up when none does. It makes no use of gaps and ignores pins, so with pins the
/// result is only a vertical order. Returns nothing if the budget runs out.
std::optional<Offsets> lowest_first(const Problem& problem, const Order& order, Budget& budget);

}  // namespace inlay::mem
