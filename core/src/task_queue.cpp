#include "task_queue.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "inlay/core/threads.h"

namespace inlay {
namespace {

constexpr size_t kRingSize = 4096;
/// Of any queue.
thread_local bool is_in_task = false;

}  // namespace

TaskQueue::~TaskQueue() {
  if (!worker_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  task_pushed_.notify_one();
  worker_.join();
}

void TaskQueue::push(std::function<void()> task) {
  if (is_in_own_task()) return task();
  // A task must go on, since a fork waits for it.
  if (!is_in_task) yield_to_fork();
  std::unique_lock lock(mutex_);
  if (!worker_.joinable()) {
    ring_.resize(kRingSize);
    worker_ = try_start_thread([this] { work(); });
  }
  while (pushed_ - done_ == kRingSize) {
    awaited_ = std::min(awaited_, done_ + kRingSize / 2);
    task_done_.wait(lock);
  }
  ring_[pushed_++ % kRingSize] = std::move(task);
  if (!worker_.joinable()) return run_pending(lock);
  lock.unlock();
  task_pushed_.notify_one();
}

uint64_t TaskQueue::ticket() {
  const std::lock_guard lock(mutex_);
  return pushed_;
}

void TaskQueue::wait_for(uint64_t ticket) {
  if (is_in_own_task()) return;
  std::unique_lock lock(mutex_);
  while (done_ < ticket) {
    awaited_ = std::min(awaited_, ticket);
    task_done_.wait(lock);
  }
}

void TaskQueue::rethrow_error() {
  const std::lock_guard lock(mutex_);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void TaskQueue::work() {
  std::unique_lock lock(mutex_);
  while (!stopping_ || done_ < pushed_) {
    task_pushed_.wait(lock, [&] { return (done_ < pushed_ && !is_running_tasks()) || stopping_; });
    run_pending(lock);
  }
}

void TaskQueue::run_pending(std::unique_lock<std::mutex>& lock) {
  if (is_running_tasks()) return;
  runner_ = std::this_thread::get_id();
  const bool was_in_task = std::exchange(is_in_task, true);
  while (done_ < pushed_) {
    std::function<void()>& task = ring_[done_ % kRingSize];
    lock.unlock();
    std::exception_ptr error;
    try {
      task();
    } catch (...) {
      error = std::current_exception();
    }
    task = nullptr;
    lock.lock();
    if (!error_) error_ = std::move(error);
    if (++done_ >= awaited_) {
      awaited_ = UINT64_MAX;
      task_done_.notify_all();
    }
  }
  is_in_task = was_in_task;
  runner_ = std::thread::id();
}

bool TaskQueue::try_lock_for_fork() {
  mutex_.lock();
  // A task that forks cannot wait for the queues, which may be waiting for that task.
  if (done_ == pushed_ || is_in_task) return true;
  mutex_.unlock();
  return false;
}

void TaskQueue::reset_in_child() {
  // Made anew without being destroyed: the old ones belong to threads that the child does not have.
  std::construct_at(&worker_);
  std::construct_at(&task_pushed_);
  std::construct_at(&task_done_);
  mutex_.unlock();
}

}  // namespace inlay
