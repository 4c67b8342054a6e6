#pragma once

#include "problem.h"

namespace inlay::mem {

/// Places the pinned items, then each other item of `order` at the lowest offset that is free.
Offsets first_fit(const Problem& problem, const Order& order);

}  // namespace inlay::mem
