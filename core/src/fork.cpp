#include "inlay/core/fork.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <vector>

namespace inlay {
namespace {

class ForkHandlers {
 public:
  // Never destroyed, since objects with static lifetimes leave it late.
  static ForkHandlers& instance() {
    static auto* const handlers = new ForkHandlers;
    return *handlers;
  }

  void add(ForkAware& object) {
    const std::lock_guard lock(list_mutex_);
    objects_.push_back(&object);
  }

  void remove(ForkAware& object) {
    const std::lock_guard fork(fork_mutex_);
    const std::lock_guard lock(list_mutex_);
    std::erase(objects_, &object);
  }

  void yield() {
    if (is_forking_) const std::lock_guard wait(fork_mutex_);
  }

 private:
  ForkHandlers() {
    pthread_atfork([] { instance().prepare(); }, [] { instance().finish(&ForkAware::unlock_in_parent); },
                   [] { instance().finish(&ForkAware::reset_in_child); });
  }

  // It never waits for one object while it holds another, so no order of locks can deadlock it.
  void prepare() {
    fork_mutex_.lock();
    is_forking_ = true;
    while (true) {
      list_mutex_.lock();
      const auto busy = std::ranges::find_if_not(objects_, &ForkAware::try_lock_for_fork);
      if (busy == objects_.end()) return;
      std::for_each(objects_.begin(), busy, [](ForkAware* locked) { locked->unlock_in_parent(); });
      ForkAware& awaited = **busy;
      list_mutex_.unlock();
      awaited.wait_until_idle();
    }
  }

  void finish(void (ForkAware::*release)()) {
    for (ForkAware* object : objects_) (object->*release)();
    is_forking_ = false;
    list_mutex_.unlock();
    fork_mutex_.unlock();
  }

  /// Held throughout a fork. Objects may be added meanwhile, by the very tasks that it waits for.
  std::mutex fork_mutex_;
  std::atomic<bool> is_forking_ = false;
  std::mutex list_mutex_;
  std::vector<ForkAware*> objects_;
};

}  // namespace

ForkRegistration::ForkRegistration(ForkAware& object) : object_(object) {
  ForkHandlers::instance().add(object);
}

ForkRegistration::~ForkRegistration() { ForkHandlers::instance().remove(object_); }

void yield_to_fork() { ForkHandlers::instance().yield(); }

}  // namespace inlay
