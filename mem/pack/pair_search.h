#pragma once

#include "capacity_search.h"

namespace inlay::mem {

/// Starts with every item at the bottom, finds two pieces that collide and tries each of them on top. It is
/// slow, but exact for items of any shape, so it supplies the proofs for small problems with gaps.
class PairSearch final : public CapacitySearch {
 public:
  explicit PairSearch(const Problem& problem) : problem_(problem) {}

  void restart(int64_t capacity) override;
  Outcome resume(Budget& budget, int64_t pause_at) override;
  const Offsets& offsets() const override { return offsets_; }

 private:
  /// The offset of `upper` is at least that of `lower` plus `distance`.
  struct Constraint {
    int lower;
    int upper;
    int64_t distance;
  };

  /// A constraint to add to the first `depth` ones, whose least solution is `offsets`.
  struct Branch {
    Offsets offsets;
    size_t depth;
    Constraint constraint;
  };

  /// Returns whether two items collide.
  bool branch_on_collision(Budget& budget);
  /// Lifts items until the newest constraint and all the others hold; returns whether they can.
  bool propagate(Budget& budget);

  const Problem& problem_;
  int64_t capacity_ = 0;
  bool consistent_ = false;
  bool exhaustive_ = true;
  Offsets offsets_;
  std::vector<Constraint> constraints_;
  std::vector<Branch> open_;
};

}  // namespace inlay::mem
