// A network has hundreds of steps that take some ten microseconds each, and waking a thread for one costs a
// good part of that. So a helper stays between steps and watches for work. The helpers are plain threads
// rather than TBB's, which do not survive a fork and end the process when one cannot start.

#include "inlay/core/parallel.h"

#include <hwy/cache_control.h>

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

#include "helper_pool.h"
#include "inlay/core/float_mode.h"
#include "inlay/core/fork.h"
#include "inlay/core/threads.h"

namespace inlay {

class SideWork::Post {
 public:
  void put_up(SideWork& work) {
    if (work_.load(std::memory_order_relaxed) == &work) return;
    work.withdraw();
    work.post_ = this;
    work_ = &work;
  }

  void take_down(SideWork* work) {
    work_.compare_exchange_strong(work, nullptr);
    const std::lock_guard wait(stepping_);
  }

  bool try_step() {
    if (!work_.load(std::memory_order_relaxed)) return false;
    const std::lock_guard lock(stepping_);
    const SideWork* const work = work_;
    return work && work->step_();
  }

 private:
  std::atomic<SideWork*> work_ = nullptr;
  std::mutex stepping_;
};

namespace {

thread_local SideWork* offered_work = nullptr;

constexpr size_t kCacheLine = 64;
/// How long a helper without work waits before it goes back to the pool.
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

/// Where a part begins when `total` things are dealt out evenly.
int64_t start_of_part(int64_t total, int64_t parts, int64_t part) {
  return total / parts * part + std::min(part, total % parts);
}

struct Job {
  TaskFunction task = nullptr;
  const void* body = nullptr;
  int64_t tasks = 0;
  int64_t batches = 0;
  FloatMode mode = FloatMode::current();
};

/// The batches that one thread has still to do. It takes them from the front, and others from the back.
class Share {
 public:
  void assign(int64_t begin, int64_t end) {
    left_ = {static_cast<int32_t>(begin), static_cast<int32_t>(end)};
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
  Crew(int threads, HelperPool& pool) : seats_(static_cast<size_t>(threads)), pool_(pool) {
    for (Seat& seat : seats_) seat.crew = this;
  }

  /// Whether it has this size and was free. Then the caller has it for one `run`.
  bool try_hire(int threads) { return std::ssize(seats_) == threads && !is_hired_.exchange(true); }

  void run(const Job& job) {
    job_ = job;
    if (offered_work) side_work_.put_up(*offered_work);
    done_by_helpers_.store(0, std::memory_order_relaxed);
    const int64_t busy_seats = std::min(std::ssize(seats_), job.batches);
    for (int64_t seat = busy_seats; seat-- > 0;) {
      seats_[seat].share.assign(start_of_part(job.batches, busy_seats, seat),
                                start_of_part(job.batches, busy_seats, seat + 1));
      if (seat > 0 && !seats_[seat].is_taken) summon(seats_[seat]);
    }
    const int64_t awaited = job.batches - work(0);
    while (!spin_briefly_until([&] { return done_by_helpers_ == awaited; })) {
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    is_hired_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
  }

 private:
  struct alignas(kCacheLine) Seat final : HelperPool::Request {
    void serve() override {
      const auto number = static_cast<size_t>(this - crew->seats_.data());
      while (await_work(share, number == 1 ? &crew->side_work_ : nullptr))
        crew->done_by_helpers_ += crew->work(number);
      is_taken = false;
    }

    Crew* crew = nullptr;
    Share share;
    std::atomic<bool> is_taken = false;
  };

  void summon(Seat& seat) {
    seat.is_taken = true;
    pool_.submit(seat);
  }

  static bool await_work(const Share& share, SideWork::Post* side_work) {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    const auto has_worked = [&] {
      bool has_stepped = false;
      while (side_work && side_work->try_step()) has_stepped = true;
      return has_stepped;
    };
    while (!spin_briefly_until([&] { return has_worked() || !share.is_empty(); })) {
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
    const ScopedFloatMode mode(job_.mode);
    const int64_t end = start_of_part(job_.tasks, job_.batches, batch + 1);
    for (int64_t task = start_of_part(job_.tasks, job_.batches, batch); task < end; ++task)
      job_.task(job_.body, task);
  } catch (...) {
    const std::lock_guard lock(error_mutex_);
    // The error that one thread would have met.
    if (error_ && failed_batch_ < batch) return;
    error_ = std::current_exception();
    failed_batch_ = batch;
  }

  std::vector<Seat> seats_;
  HelperPool& pool_;
  alignas(kCacheLine) Job job_;
  alignas(kCacheLine) std::atomic<int64_t> done_by_helpers_ = 0;
  alignas(kCacheLine) std::atomic<bool> is_hired_ = true;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  int64_t failed_batch_ = 0;
  alignas(kCacheLine) SideWork::Post side_work_;
};

/// The process's helpers and crews. A forked child leaves its parent's behind and starts afresh.
class Crews final : private ForkAware {
 public:
  // Never destroyed, since helpers and queues may still be running when the process exits.
  static Crews& instance() {
    static auto* const crews = new Crews;
    return *crews;
  }

  /// Null if the limit leaves only the caller.
  Crew* hire(int threads) {
    const std::lock_guard lock(mutex_);
    threads = std::min(threads, thread_limit());
    if (threads == 1) return nullptr;
    if (std::exchange(needs_fresh_start_, false)) generations_.emplace_front();
    auto& [pool, crews] = generations_.front();
    for (Crew& crew : crews) {
      if (crew.try_hire(threads)) return &crew;
    }
    return &crews.emplace_back(threads, pool);
  }

 private:
  struct Generation {
    HelperPool pool;
    std::list<Crew> crews;
  };

  void wait_until_idle() override { const std::lock_guard wait(mutex_); }
  bool try_lock_for_fork() override { return mutex_.try_lock(); }
  void unlock_in_parent() override { mutex_.unlock(); }
  void reset_in_child() override {
    needs_fresh_start_ = true;
    mutex_.unlock();
  }

  std::mutex mutex_;
  bool needs_fresh_start_ = true;
  /// This process's first, then its ancestors'.
  std::list<Generation> generations_;
  ForkRegistration registration_{*this};
};

}  // namespace

SideWork::Offer::Offer(SideWork* work) : outer_(std::exchange(offered_work, work)) {}
SideWork::Offer::~Offer() { offered_work = outer_; }

void SideWork::withdraw() {
  if (post_) std::exchange(post_, nullptr)->take_down(this);
}

void run_tasks(int threads, int64_t count, TaskFunction task, const void* body) {
  Crew* const crew = threads > 1 && count > 1 ? Crews::instance().hire(threads) : nullptr;
  if (crew) return crew->run({task, body, count, std::min(count, kMostBatches)});
  for (int64_t i = 0; i < count; ++i) task(body, i);
}

}  // namespace inlay
