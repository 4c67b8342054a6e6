#pragma once

#include "strategy.h"

namespace inlay::mem {

/// One thread's strategies for one problem. They share the steps evenly, and one that has lately made
/// progress gets more.
class Portfolio {
 public:
  /// The portfolios of different threads differ in their random choices.
  Portfolio(const Problem& problem, int thread);

  /// A few near-linear passes, whatever the effort. Nothing interrupts the first, so that there is an answer.
  void open(Best& best, const Goal& goal, const Interrupt& interrupt);
  /// Works for about `steps`, or until the goal is settled or the budget exhausted.
  void improve(Best& best, const Goal& goal, Budget& budget, int64_t steps);

 private:
  struct Lane {
    std::unique_ptr<Strategy> strategy;
    int64_t cost;  // The weight of each of the strategy's steps in `charged`.
    int64_t charged = 0;
  };

  void add(std::unique_ptr<Strategy> strategy, int64_t cost);
  void add_searches();

  const Problem& problem_;
  const int thread_;
  bool searching_ = false;
  std::vector<Lane> lanes_;
};

}  // namespace inlay::mem
