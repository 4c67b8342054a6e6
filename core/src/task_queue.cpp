#include "task_queue.h"

#include <algorithm>
#include <utility>

namespace inlay {
namespace {

constexpr size_t kRingSize = 4096;
thread_local const TaskQueue* own_queue = nullptr;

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
  if (own_queue == this) return task();
  std::unique_lock lock(mutex_);
  if (!worker_.joinable()) {
    ring_.resize(kRingSize);
    worker_ = std::thread([this] { work(); });
  }
  while (pushed_ - done_ == kRingSize) {
    awaited_ = std::min(awaited_, done_ + kRingSize / 2);
    task_done_.wait(lock);
  }
  ring_[pushed_++ % kRingSize] = std::move(task);
  lock.unlock();
  task_pushed_.notify_one();
}

uint64_t TaskQueue::ticket() {
  const std::lock_guard lock(mutex_);
  return pushed_;
}

void TaskQueue::wait_for(uint64_t ticket) {
  if (own_queue == this) return;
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
  own_queue = this;
  std::unique_lock lock(mutex_);
  while (true) {
    task_pushed_.wait(lock, [&] { return done_ < pushed_ || stopping_; });
    if (done_ == pushed_) return;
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
}

}  // namespace inlay
