#pragma once

#include <condition_variable>
#include <mutex>

namespace inlay {

/// Threads that sleep until somebody wants help. They start on demand, up to one less than `thread_limit()`,
/// and never end, so a pool must not be destroyed.
class HelperPool {
 public:
  class Request {
   public:
    virtual void serve() = 0;

   protected:
    ~Request() = default;

   private:
    friend class HelperPool;
    Request* next_ = nullptr;
  };

  /// Has a thread serve the request once one is free, which is never if none can start. It must not be
  /// submitted again before that.
  void submit(Request& request);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable submitted_;
  /// Linked through the requests, so that submitting allocates nothing.
  Request* waiting_ = nullptr;
  int threads_ = 0;
  /// Requests that wait or are being served.
  int requests_ = 0;
};

}  // namespace inlay
