#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "order_search.h"

namespace inlay::plan {

/// The tasks [begin, end), which every order runs together.
struct Segment {
  uint32_t begin = 0;
  uint32_t end = 0;
  int64_t live_at_start = 0;
  /// In the starting order.
  int64_t peak = 0;
};

/// For each task of a segment, the bytes that are certain to be alive when it runs. They let a search see
/// what a choice will cost long before it gets there.
class FuturePeaks {
 public:
  /// Above this many tasks, keeping the figures costs more than they save, and there are none.
  static constexpr size_t kMaxTasks = 256;

  FuturePeaks(const OrderProblem& problem, const Segment& segment);

  /// Before any task has run, counted from the segment's first.
  const std::vector<int64_t>& at_start() const { return at_start_; }
  /// Adds a block that has just been made to the tasks that it will outlast, and that did not count on it.
  void add_block(uint32_t block, std::vector<int64_t>& figures) const;

 private:
  const OrderProblem& problem_;
  std::vector<int64_t> at_start_;
  std::unordered_map<uint32_t, std::vector<uint32_t>> burdened_tasks_;
};

}  // namespace inlay::plan
