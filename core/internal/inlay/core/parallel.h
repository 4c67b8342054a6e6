#pragma once

#include <cstdint>
#include <functional>

namespace inlay {

using TaskFunction = void (*)(const void* body, int64_t index);
void run_tasks(int threads, int64_t count, TaskFunction task, const void* body);

/// Calls `body(i)` for each i in [0, count) on up to `threads` threads, all in the caller's floating-point
/// mode. With one thread or one task it is a plain loop that wakes nobody and allocates nothing.
///
/// Each thread begins with the same stretch of the tasks in every call. So kernels that number their tasks in
/// the order of memory mostly read what the same core has written.
template <class Body>
void parallel_for(int threads, int64_t count, const Body& body) {
  run_tasks(
      threads, count, [](const void* erased, int64_t i) { (*static_cast<const Body*>(erased))(i); }, &body);
}

/// Work that one helper of `parallel_for` prefers to its tasks, which the other threads then take. So a run
/// can read ahead with no core to spare. It gets done only as far as there is such a helper.
class SideWork {
 public:
  /// While it lasts, this thread's calls of `parallel_for` hand the work to their helper.
  class Offer {
   public:
    explicit Offer(SideWork* work);
    Offer(const Offer&) = delete;
    ~Offer();

   private:
    SideWork* outer_;
  };

  /// `step` does a piece of the work, or quickly gives false. It must not throw.
  explicit SideWork(std::function<bool()> step) : step_(std::move(step)) {}
  SideWork(const SideWork&) = delete;
  ~SideWork() { withdraw(); }

  /// Returns when no helper has the work any more.
  void withdraw();

  /// Where a helper finds the work.
  class Post;

 private:
  std::function<bool()> step_;
  Post* post_ = nullptr;
};

}  // namespace inlay
