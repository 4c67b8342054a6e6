#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "inlay/core/fork.h"

namespace inlay {

/// One dedicated thread, fed through a ring. Both are made with the first task; after that, pushing a
/// task that captures at most two pointers allocates nothing. While the thread cannot be started, whoever
/// pushes a task runs it. A fork waits until the queue is empty, and the child starts a thread of its own.
class TaskQueue : private ForkAware {
 public:
  virtual ~TaskQueue();

  /// Blocks while the ring is full.
  void push(std::function<void()> task);
  /// How many tasks have been pushed.
  uint64_t ticket();
  /// Blocks until that many have run. Inside one of the queue's own tasks it returns at once.
  void wait_for(uint64_t ticket);
  /// Rethrows, once, the first exception that left a task.
  void rethrow_error();

 private:
  bool is_in_own_task() const { return runner_ == std::this_thread::get_id(); }
  bool is_running_tasks() const { return runner_ != std::thread::id(); }
  void work();
  /// Runs tasks until there are none, unless another thread is doing so.
  void run_pending(std::unique_lock<std::mutex>& lock);

  void wait_until_idle() override { wait_for(ticket()); }
  bool try_lock_for_fork() override;
  void unlock_in_parent() override { mutex_.unlock(); }
  void reset_in_child() override;

  std::mutex mutex_;
  std::condition_variable task_pushed_;
  std::condition_variable task_done_;
  std::vector<std::function<void()>> ring_;
  uint64_t pushed_ = 0;
  uint64_t done_ = 0;
  /// The least count that somebody waits for, so that other tasks wake nobody.
  uint64_t awaited_ = UINT64_MAX;
  /// The thread that is running tasks, if one is.
  std::atomic<std::thread::id> runner_;
  bool stopping_ = false;
  std::exception_ptr error_;
  std::thread worker_;
  ForkRegistration registration_{*this};
};

}  // namespace inlay
