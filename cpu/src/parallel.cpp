// A network has hundreds of steps that take some ten microseconds each, and forking and joining TBB tasks for
// one costs a good part of that. So a helper is a TBB task that stays between steps and watches for work.

#include "parallel.h"

#include <hwy/cache_control.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <list>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "inlay/cpu/backend.h"
#include "interval.h"

namespace inlay::cpu {
namespace {

constexpr size_t kCacheLine = 64;
/// How long a helper without work waits before it gives its thread back to TBB.
constexpr std::chrono::microseconds kPatience{1000};
/// More tasks than this are taken several at a time.
constexpr int64_t kMostBatches = 1024;

template <class Condition>
bool spin_briefly_until(const Condition& holds) {
  for (int spins = 0; spins < 256; ++spins, hwy::Pause()) {
    if (holds()) return true;
  }
  std::this_thread::yield();
  return false;
}

struct Job {
  TaskFunction task = nullptr;
  const void* body = nullptr;
  int64_t tasks = 0;
  int64_t batches = 0;
};

/// The batches that one thread has still to do. It takes them from the front, and others from the back.
class Share {
 public:
  void assign(Interval batches) {
    left_ = {static_cast<int32_t>(batches.begin), static_cast<int32_t>(batches.end)};
  }
  bool is_empty() const { return left_.load().is_empty(); }

  std::optional<int64_t> take(bool is_owner) {
    for (Range left = left_; !left.is_empty();) {
      const Range rest = is_owner ? Range{left.begin + 1, left.end} : Range{left.begin, left.end - 1};
      if (left_.compare_exchange_weak(left, rest)) return is_owner ? left.begin : rest.end;
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Range {
    int32_t begin;
    int32_t end;

    bool is_empty() const { return begin == end; }
  };

  std::atomic<Range> left_{};
};

/// A caller in seat 0 and its helpers. The caller waits only for tasks that a helper has begun, so one that
/// comes late or never costs no more than its help.
class Crew {
 public:
  explicit Crew(int threads) : seats_(static_cast<size_t>(threads)), arena_(threads) {}

  /// Whether it has this size and was free. Then the caller has it for one `run`.
  bool try_hire(int threads) { return std::ssize(seats_) == threads && !is_hired_.exchange(true); }

  void run(const Job& job) {
    job_ = job;
    done_by_helpers_.store(0, std::memory_order_relaxed);
    const int64_t busy_seats = std::min(std::ssize(seats_), job.batches);
    for (int64_t seat = busy_seats; seat-- > 0;) {
      seats_[seat].share.assign(even_part(job.batches, busy_seats, seat));
      if (seat > 0 && !seats_[seat].is_taken) summon(seat);
    }
    const int64_t awaited = job.batches - work(0);
    while (!spin_briefly_until([&] { return done_by_helpers_ == awaited; })) {
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    is_hired_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
  }

 private:
  struct alignas(kCacheLine) Seat {
    Share share;
    std::atomic<bool> is_taken = false;
  };

  void summon(size_t seat) {
    seats_[seat].is_taken = true;
    arena_.enqueue([this, seat] {
      while (await_work(seats_[seat].share)) done_by_helpers_ += work(seat);
      seats_[seat].is_taken = false;
    });
  }

  static bool await_work(const Share& share) {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (!spin_briefly_until([&] { return !share.is_empty(); })) {
      if (std::chrono::steady_clock::now() > deadline) return false;
    }
    return true;
  }

  /// Gives the count of batches done. `job_` may be read only with a batch in hand, which keeps it from
  /// ending.
  int64_t work(size_t seat) {
    int64_t done = 0;
    for (size_t i = 0; i < seats_.size(); ++i) {
      Share& share = seats_[(seat + i) % seats_.size()].share;
      for (; const std::optional<int64_t> batch = share.take(i == 0); ++done) run_batch(*batch);
    }
    return done;
  }

  void run_batch(int64_t batch) try {
    const Interval tasks = even_part(job_.tasks, job_.batches, batch);
    for (int64_t task = tasks.begin; task < tasks.end; ++task) job_.task(job_.body, task);
  } catch (...) {
    const std::lock_guard lock(error_mutex_);
    // The error that one thread would have met.
    if (error_ && failed_batch_ < batch) return;
    error_ = std::current_exception();
    failed_batch_ = batch;
  }

  std::vector<Seat> seats_;
  tbb::task_arena arena_;
  alignas(kCacheLine) Job job_;
  alignas(kCacheLine) std::atomic<int64_t> done_by_helpers_ = 0;
  alignas(kCacheLine) std::atomic<bool> is_hired_ = true;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  int64_t failed_batch_ = 0;
};

Crew& hire_crew(int threads) {
  static std::mutex mutex;
  // Never destroyed, since helpers and queues may still be running when the process exits.
  static auto* const crews = new std::list<Crew>;
  const std::lock_guard lock(mutex);
  for (Crew& crew : *crews) {
    if (crew.try_hire(threads)) return crew;
  }
  return crews->emplace_back(threads);
}

}  // namespace

int available_threads() {
  static const int kCores = tbb::info::default_concurrency();
  return kCores;
}

void run_tasks(int threads, int64_t count, TaskFunction task, const void* body) {
  if (threads <= 1 || count <= 1 || available_threads() == 1) {
    for (int64_t i = 0; i < count; ++i) task(body, i);
    return;
  }
  hire_crew(std::min(threads, available_threads())).run({task, body, count, std::min(count, kMostBatches)});
}

}  // namespace inlay::cpu
