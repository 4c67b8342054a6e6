#pragma once

#include <optional>

#include "budget.h"
#include "problem.h"

namespace inlay::mem {

/// Places the pinned items, then each other item of `order` at the lowest offset that is free. Wherever there
/// are more than `most_holes` holes it gives up the smaller ones, which keeps it near-linear. Returns nothing
/// if the budget runs out.
std::optional<Offsets> first_fit(const Problem& problem, const Order& order, size_t most_holes,
                                 Budget& budget);

}  // namespace inlay::mem
