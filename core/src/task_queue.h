#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace inlay {

/// One dedicated thread, fed through a ring. Both are made with the first task; after that, pushing a
/// task that captures at most two pointers allocates nothing.
class TaskQueue {
 public:
  ~TaskQueue();

  /// Blocks while the ring is full.
  void push(std::function<void()> task);
  /// How many tasks have been pushed.
  uint64_t ticket();
  /// Blocks until that many have run. On the queue's own thread it returns at once.
  void wait_for(uint64_t ticket);
  /// Rethrows, once, the first exception that left a task.
  void rethrow_error();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable task_pushed_;
  std::condition_variable task_done_;
  std::vector<std::function<void()>> ring_;
  uint64_t pushed_ = 0;
  uint64_t done_ = 0;
  /// The least count that somebody waits for, so that other tasks wake nobody.
  uint64_t awaited_ = UINT64_MAX;
  bool stopping_ = false;
  std::exception_ptr error_;
  std::thread worker_;
};

}  // namespace inlay
