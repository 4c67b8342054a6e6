#pragma once

#include "budget.h"
#include "problem.h"

namespace inlay::mem {

enum class Outcome {
  kFound,
  kImpossible,
  kGaveUp,
  kPaused,  ///< The try can go on from where it is.
};

/// Looks for a placement within a capacity, one try at a time.
class CapacitySearch {
 public:
  virtual ~CapacitySearch() = default;

  virtual void restart(int64_t capacity) = 0;
  /// Goes on until the try ends, the budget is exhausted or it has spent `pause_at` steps.
  virtual Outcome resume(Budget& budget, int64_t pause_at) = 0;
  /// What a try found.
  virtual const Offsets& offsets() const = 0;
};

}  // namespace inlay::mem
