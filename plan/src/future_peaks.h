#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "order_problem.h"

namespace inlay::plan {

/// The tasks [begin, end), which every order runs together.
struct Segment {
  uint32_t begin = 0;
  uint32_t end = 0;
  int64_t live_at_start = 0;
  /// The segment's peak of live bytes in the starting order.
  int64_t peak = 0;
};

/// For each task of a segment, a lower bound on the live bytes while the task runs. With these bounds a
/// search sees what a choice will cost long before it reaches the task that pays.
class FuturePeaks {
 public:
  /// Above this many tasks, updating the bounds costs more than it saves, so `at_start` is empty.
  static constexpr size_t kMaxTasks = 256;

  FuturePeaks(const OrderProblem& problem, const Segment& segment);

  /// The bounds before any task of the segment has run. Index 0 is the segment's first task.
  const std::vector<int64_t>& at_start() const { return at_start_; }
  /// Raises the bounds for a chunk that has just been born.
  void add_chunk(uint32_t chunk, std::vector<int64_t>& bounds) const;

 private:
  const OrderProblem& problem_;
  std::vector<int64_t> at_start_;
  /// By chunk, the tasks that could run before its birth, but cannot run after its death.
  std::unordered_map<uint32_t, std::vector<uint32_t>> burdened_tasks_;
};

}  // namespace inlay::plan
