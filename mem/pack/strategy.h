#pragma once

#include <memory>

#include "budget.h"
#include "problem.h"
#include "random.h"

namespace inlay::mem {

/// What is known of a problem's least height.
struct Best {
  Offsets offsets;
  int64_t height = kUnbounded;
  int64_t proved = 0;  ///< No placement is lower.

  void offer(const Offsets& other_offsets, int64_t other_height) {
    if (other_height >= height) return;
    offsets = other_offsets;
    height = other_height;
  }
};

/// The height at which the work on a problem is done.
struct Goal {
  int64_t height = 0;
  bool all_or_nothing = false;  ///< Coming closer to it is worth nothing.

  bool is_settled(const Best& best) const { return best.height <= height || best.proved > height; }

  /// A height below `current` and not below the goal: at a random distance, small as often as large.
  int64_t step_down_from(int64_t current, Random& random) const {
    constexpr int kHalvings = 6;
    if (random.one_in(kHalvings)) return current - 1;
    return current - std::max<int64_t>((current - height) >> (1 + random.below(kHalvings)), 1);
  }
};

/// One way to find a lower placement or a higher proved bound. It keeps its state from turn to turn.
class Strategy {
 public:
  virtual ~Strategy() = default;

  virtual bool can_help(const Best&, const Goal&) const { return true; }
  /// Works for a moment: it may stop at any time, and stops soon after the budget has spent `pause_at` steps.
  /// The goal is not yet settled.
  virtual void take_turn(Best& best, const Goal& goal, Budget& budget, int64_t pause_at) = 0;
};

/// Near-linear passes, one a turn. With seed 0 the first orderings are free of noise.
std::unique_ptr<Strategy> make_greedy(const Problem& problem, uint64_t seed);
/// The exact search, aimed straight at the goal.
std::unique_ptr<Strategy> make_direct_search(const Problem& problem, uint64_t seed);
/// The exact search, aimed at other heights: between the goal and the best, or below a goal that is all or
/// nothing, since a tight capacity prunes more and can be the easier one.
std::unique_ptr<Strategy> make_indirect_search(const Problem& problem, uint64_t seed);
/// The search over pairs, for the proofs that the others cannot give.
std::unique_ptr<Strategy> make_pair_search(const Problem& problem);
/// Lowers the highest item by packing its neighbourhood again with the exact search.
std::unique_ptr<Strategy> make_repair(const Problem& problem, uint64_t seed);
/// A portfolio of its own for the problem with its gaps filled and its sizes padded to one alignment. That
/// takes more room, but is far easier to search. Null if there is nothing to simplify, or if pins prevent it.
std::unique_ptr<Strategy> make_simplified(const Problem& problem, int thread);

}  // namespace inlay::mem
