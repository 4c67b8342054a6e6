#pragma once

#include <vector>

#include "inlay/plan/summary.h"

namespace inlay::report {

struct LiveTensor {
  /// The one that the chunk holds by then, of those that it holds in turn.
  const PlanSummary::Var* var;
  size_t bytes;
};

/// One for each chunk that is alive at the arena's peak, largest first.
std::vector<LiveTensor> alive_at_peak(const PlanSummary::Arena& arena);

}  // namespace inlay::report
