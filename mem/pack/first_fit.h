#pragma once

#include <optional>

#include "budget.h"
#include "problem.h"

namespace inlay::mem {

/// Places the pinned items, then each other item of `order` at the lowest offset that is free. Looking for
/// holes takes at most about `patience` steps an item on average: while that is overdrawn, items go on top.
/// Returns nothing if the budget runs out.
std::optional<Offsets> first_fit(const Problem& problem, const Order& order, int64_t patience,
                                 Budget& budget);

/// Turns a placement upside down and lets its items drop by first fit. If they are plain and unpadded, the
/// result is no taller.
std::optional<Offsets> turn_over(const Problem& problem, const Offsets& offsets, int64_t patience,
                                 Budget& budget);

}  // namespace inlay::mem
