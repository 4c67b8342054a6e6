#pragma once

// Parts of a weight, which are cut out only when a plan first runs.

#include <cstdint>
#include <vector>

#include "inlay/core/constant.h"
#include "inlay/core/kernel.h"

namespace inlay::rewrite {

/// Positions on one axis, in the order in which nested loops visit them.
struct Positions {
  struct Loop {
    int64_t count;
    int64_t step = 1;
  };

  int64_t first = 0;
  /// The outermost first.
  std::vector<Loop> loops;

  int64_t count() const;
  /// The position that the loops visit as this number.
  int64_t at(int64_t number) const;
};

/// `whole` with only these positions of `axis`. Plans that ask for the same part get the same constant.
ConstantPtr part_of(const ConstantPtr& whole, size_t axis, const Positions& positions, WeightCache& cache);

}  // namespace inlay::rewrite
