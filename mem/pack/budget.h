#pragma once

#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>

namespace inlay::mem {

/// What ends the work early, whatever effort is left.
struct Interrupt {
  std::optional<std::chrono::steady_clock::time_point> deadline;
  const std::atomic<bool>* stop = nullptr;

  bool due() const {
    return (stop != nullptr && stop->load(std::memory_order_relaxed)) ||
           (deadline && std::chrono::steady_clock::now() >= *deadline);
  }
};

/// Luby's sequence 1, 1, 2, 1, 1, 2, 4, ..., counted from 1: how to size tries when nothing is known of how
/// long one needs.
inline int64_t luby(uint64_t position) {
  while (!std::has_single_bit(position + 1)) position -= std::bit_floor(position) - 1;
  return static_cast<int64_t>((position + 1) / 2);
}

/// Counts one thread's steps. A step is about one turn of an inner loop.
class Budget {
 public:
  Budget(int64_t steps, const Interrupt& interrupt) : limit_(steps), interrupt_(interrupt) {}

  void spend(int64_t steps) { spent_ += steps; }
  int64_t spent() const { return spent_; }

  /// Cheap enough to ask at every node of a search.
  bool exhausted() {
    if (spent_ >= next_poll_) {
      next_poll_ = spent_ + kStepsBetweenPolls;
      if (interrupt_.due()) limit_ = 0;
    }
    return spent_ >= limit_;
  }

 private:
  static constexpr int64_t kStepsBetweenPolls = 100'000;

  int64_t limit_;
  Interrupt interrupt_;
  int64_t spent_ = 0;
  int64_t next_poll_ = 0;
};

}  // namespace inlay::mem
