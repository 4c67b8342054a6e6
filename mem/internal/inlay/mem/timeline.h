#pragma once

#include <map>
#include <vector>

#include "inlay/core/program.h"

namespace inlay::mem {

/// What the sequence of a program guarantees about time. It orders the steps of one queue only; across
/// queues a step comes after another only through a chain of waits.
class Timeline {
 public:
  explicit Timeline(const Program& program);

  /// The steps of other queues that `step` waits for before it starts.
  const std::vector<size_t>& waits(size_t step) const { return waits_[step]; }

  /// The first position in the sequence from which all steps of `queue` are sure to start after `step` has
  /// finished. It is the sequence's length if `queue` never waits for `step`.
  size_t first_position_after(size_t step, CompNode queue) const;

 private:
  /// From `position` on, the waiting queue knows that the awaited queue has run its steps up to `finished`.
  struct Knowledge {
    size_t finished;
    size_t position;
  };
  using QueuePair = std::pair<CompNode, CompNode>;

  std::vector<CompNode> queue_of_step_;
  std::vector<std::vector<size_t>> waits_;
  /// By the waiting and the awaited queue. Each list is sorted by position.
  std::map<QueuePair, std::vector<Knowledge>> knowledge_;
};

}  // namespace inlay::mem
