#include "pair_search.h"

namespace inlay::mem {

void PairSearch::restart(int64_t capacity) {
  capacity_ = capacity;
  offsets_.clear();
  for (const Item& item : problem_.items) offsets_.push_back(item.pinned() ? item.pin : 0);
  consistent_ = problem_.height(offsets_) <= capacity;
  exhaustive_ = true;
  constraints_.clear();
  open_.clear();
}

Outcome PairSearch::resume(Budget& budget, int64_t pause_at) {
  while (!budget.exhausted() && budget.spent() < pause_at) {
    if (consistent_ && !branch_on_collision(budget)) return Outcome::kFound;
    if (open_.empty()) return exhaustive_ ? Outcome::kImpossible : Outcome::kGaveUp;
    offsets_ = std::move(open_.back().offsets);
    constraints_.resize(open_.back().depth);
    constraints_.push_back(open_.back().constraint);
    open_.pop_back();
    consistent_ = propagate(budget);
  }
  return Outcome::kPaused;
}

bool PairSearch::branch_on_collision(Budget& budget) {
  constexpr int kStepsPerPair = 5;
  for (int a = 1; a < problem_.size(); ++a) {
    budget.spend(int64_t{kStepsPerPair} * a);
    for (int b = 0; b < a; ++b) {
      const auto pieces = problem_.collision(a, offsets_[a], b, offsets_[b]);
      if (!pieces) continue;
      open_.push_back({offsets_, constraints_.size(), {a, b, pieces->first.high - pieces->second.low}});
      open_.push_back({offsets_, constraints_.size(), {b, a, pieces->second.high - pieces->first.low}});
      return true;
    }
  }
  return false;
}

bool PairSearch::propagate(Budget& budget) {
  // Around a cycle of constraints, rounding up to alignments can lift items little by little without end.
  constexpr size_t kMostLifts = 10'000;
  struct Lift {
    Constraint constraint;
    int64_t path;  // The distances along the chain of lifts that led here.
  };
  const int origin = constraints_.back().lower;
  std::vector<Lift> lifts = {{constraints_.back(), 0}};
  for (size_t next = 0; next < lifts.size(); ++next) {
    if (next == kMostLifts) {
      exhaustive_ = false;
      return false;
    }
    budget.spend(50 + std::ssize(constraints_));
    const auto [lower, upper, distance] = lifts[next].constraint;
    if (offsets_[upper] >= offsets_[lower] + distance) continue;
    const Item& item = problem_.items[upper];
    const int64_t path = lifts[next].path + distance;
    offsets_[upper] = round_up(offsets_[lower] + distance, item.alignment);
    if (item.pinned() || offsets_[upper] > capacity_ - item.size || (upper == origin && path > 0))
      return false;
    for (const Constraint& constraint : constraints_) {
      if (constraint.lower == upper) lifts.push_back({constraint, upper == origin ? 0 : path});
    }
  }
  return true;
}

}  // namespace inlay::mem
