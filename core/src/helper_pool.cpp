#include "helper_pool.h"

#include <utility>

#include "inlay/core/threads.h"

namespace inlay {

void HelperPool::submit(Request& request) {
  std::unique_lock lock(mutex_);
  request.next_ = std::exchange(waiting_, &request);
  if (++requests_ > threads_ && threads_ + 1 < thread_limit()) {
    if (std::thread helper = try_start_thread([this] { work(); }); helper.joinable()) {
      helper.detach();
      ++threads_;
    }
  }
  lock.unlock();
  submitted_.notify_one();
}

void HelperPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    submitted_.wait(lock, [&] { return waiting_ != nullptr; });
    Request* const request = std::exchange(waiting_, waiting_->next_);
    lock.unlock();
    request->serve();
    lock.lock();
    --requests_;
  }
}

}  // namespace inlay
