#pragma once

// The search for the order with the least peak of live bytes, as a problem in plain numbers.

#include <cstdint>
#include <vector>

namespace inlay::plan {

/// Tasks are numbered in a valid order, which the search starts from.
struct OrderProblem {
  /// Alive from the first of its users to the last, whichever those turn out to be.
  struct Block {
    int64_t size = 0;
    std::vector<uint32_t> users;
    /// It stays alive to the end.
    bool kept = false;
  };

  /// If the task is the last user of `input`, then `output` takes no room beside it.
  struct Overwrite {
    uint32_t output;
    uint32_t input;
  };

  struct Task {
    /// These two are without repeats.
    std::vector<uint32_t> predecessors;
    std::vector<uint32_t> blocks;
    std::vector<Overwrite> overwrites;
    int64_t scratch = 0;
    /// Only the ready tasks with the lowest number may go next.
    int priority = 0;
  };

  std::vector<Task> tasks;
  std::vector<Block> blocks;
};

/// An order whose peak is no higher than the starting order's, and is the least if `effort` allows.
/// The problem is cut wherever all paths meet. Each part that could set the peak is searched exactly,
/// and by a beam if that takes too many steps.
std::vector<uint32_t> search_order(const OrderProblem& problem, int64_t effort);

}  // namespace inlay::plan
