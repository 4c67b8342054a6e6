#pragma once

// The cost model. It knows no machine, so that a plan is the same everywhere.

#include <functional>

#include "outline.h"

namespace inlay::plan {

struct Cost {
  /// The most bytes of the arenas that are alive.
  size_t bytes = 0;
  double nanoseconds = 0;
};

Cost estimate_step(const Sketch& sketch, size_t step);
/// Of the steps [first, end), without any loop.
double plain_nanoseconds(const Sketch& sketch, size_t first, size_t end);

/// What all ways to timing one stretch have in common.
class LoopEstimator {
 public:
  LoopEstimator(const Sketch& sketch, const Stretch& stretch, const Outline& outline);

  /// No timing needs less.
  size_t least_bytes() const;
  /// Of the whole stretch. Absent if a kernel should not be cut so.
  std::optional<Cost> estimate(const Stride& stride) const;

 private:
  struct StageCost {
    double nanoseconds = 0;
    double nanoseconds_per_piece = 0;
    bool is_outermost = true;
    bool cuts_weights = false;
  };

  bool dies_in_loop(ValueId id) const;
  size_t overwritten_bytes(const std::function<bool(const Overwrite&)>& is_granted) const;

  const Sketch& sketch_;
  Stretch stretch_;
  const Outline& outline_;
  std::vector<StageCost> stage_costs_;
  double outside_nanoseconds_ = 0;
  /// Of the tensors that are whole while the loop runs.
  size_t whole_bytes_ = 0;
  std::vector<Overwrite> overwrites_;
};

}  // namespace inlay::plan
