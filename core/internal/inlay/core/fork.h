#pragma once

// `fork()` copies a process's memory but only the calling thread. These classes keep what the whole process
// shares usable in the child.

#include <mutex>

namespace inlay {

/// An object whose locks or threads a fork must not catch in the middle of their work.
class ForkAware {
 public:
  /// Called when `try_lock_for_fork` has failed, before all objects are tried again.
  virtual void wait_until_idle() = 0;
  /// False, with nothing locked, if the object is still busy.
  virtual bool try_lock_for_fork() = 0;
  virtual void unlock_in_parent() = 0;
  virtual void reset_in_child() = 0;

 protected:
  ~ForkAware() = default;
};

/// Has forks call an object while this exists. Make it the object's last member.
class ForkRegistration {
 public:
  explicit ForkRegistration(ForkAware& object);
  ForkRegistration(const ForkRegistration&) = delete;
  ForkRegistration& operator=(const ForkRegistration&) = delete;
  ~ForkRegistration();

 private:
  ForkAware& object_;
};

/// Waits while another thread forks. Whoever feeds a queue calls it, so that the queue can run empty.
void yield_to_fork();

/// A mutex that a child never inherits locked.
class ForkSafeMutex final : private ForkAware {
 public:
  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  void wait_until_idle() override { const std::lock_guard wait(mutex_); }
  bool try_lock_for_fork() override { return mutex_.try_lock(); }
  void unlock_in_parent() override { unlock(); }
  void reset_in_child() override { unlock(); }

  std::mutex mutex_;
  ForkRegistration registration_{*this};
};

}  // namespace inlay
