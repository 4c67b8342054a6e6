#include "solver.h"

#include <queue>

#include "inlay/core/parallel.h"
#include "parts.h"
#include "portfolio.h"

namespace inlay::mem {
namespace {

constexpr int64_t kShortestRound = 100'000;
constexpr int64_t kLongestRound = 20'000'000;

/// The work on one part.
struct Job {
  Part part;
  int64_t base = 0;  // In bytes.
  int64_t unit = 1;  // In bytes.
  Best best;
  std::vector<Portfolio> portfolios;  // One for each thread.
  int64_t round_steps = kShortestRound;

  int64_t bytes(int64_t height) const { return base + height * unit; }
};

/// Works in rounds, always on the tallest part. In a round each thread starts from the same placement and
/// takes a set number of steps, so the result does not depend on their timing.
class Solver {
 public:
  Solver(const Problem& whole, int64_t lower_bound, const PackOptions& options, const Interrupt& interrupt)
      : options_(options),
        interrupt_(interrupt),
        lower_bound_(lower_bound),
        proved_(lower_bound),
        minimizing_(!options.capacity) {
    Split split = split_into_parts(whole);
    offsets_ = std::move(split.offsets);
    for (int64_t& offset : offsets_) offset *= whole.unit;
    jobs_.reserve(split.parts.size());
    for (Part& part : split.parts) {
      Job& job = jobs_.emplace_back(Job{.part = std::move(part)});
      job.base = job.part.base * whole.unit;
      job.unit = job.part.problem.unit * whole.unit;
      job.best.proved = job.part.problem.lower_bound();
      proved_ = std::max(proved_, job.bytes(job.best.proved));
    }
  }

  Best run() {
    if (options_.progress) options_.progress({.lower_bound = lower_bound_});
    for_each_index(jobs_.size(), [&](size_t i) { open(jobs_[i]); });
    std::priority_queue<std::pair<int64_t, size_t>> tallest;
    for (size_t i = 0; i < jobs_.size(); ++i) tallest.emplace(jobs_[i].bytes(jobs_[i].best.height), i);
    while (!tallest.empty()) {
      const auto [height, index] = tallest.top();
      if (options_.progress) options_.progress({std::max(height, lower_bound_), lower_bound_, steps_});
      if (options_.minimize && height <= goal() && proved_ <= goal()) minimizing_ = true;
      if (height <= goal() || proved_ > goal() || steps_ >= options_.effort || interrupt_.due()) break;
      Job& job = jobs_[index];
      run_round(job);
      proved_ = std::max(proved_, job.bytes(job.best.proved));
      tallest.pop();
      tallest.emplace(job.bytes(job.best.height), index);
    }
    return assemble();
  }

 private:
  int64_t goal() const { return minimizing_ ? proved_ : *options_.capacity; }

  Goal goal_for(const Job& job) const { return {(goal() - job.base) / job.unit, !minimizing_}; }

  void for_each_index(size_t count, const std::function<void(size_t)>& body) {
    parallel_for(options_.threads, static_cast<int64_t>(count),
                 [&](int64_t i) { body(static_cast<size_t>(i)); });
  }

  void open(Job& job) const {
    job.portfolios.emplace_back(job.part.problem, 0).open(job.best, goal_for(job), interrupt_);
    release_if_settled(job);
  }

  /// Frees the memory of a part that is low enough.
  void release_if_settled(Job& job) const {
    if (job.best.height <= goal_for(job).height) job.portfolios.clear();
  }

  void run_round(Job& job) {
    while (std::ssize(job.portfolios) < options_.threads) {
      job.portfolios.emplace_back(job.part.problem, static_cast<int>(job.portfolios.size()));
    }
    std::vector<Best> bests(options_.threads, job.best);
    std::vector<int64_t> spent(options_.threads);
    for_each_index(bests.size(), [&](size_t thread) {
      Budget budget(options_.effort - steps_, interrupt_);
      job.portfolios[thread].improve(bests[thread], goal_for(job), budget, job.round_steps);
      spent[thread] = budget.spent();
    });
    for (const Best& best : bests) {
      job.best.offer(best.offsets, best.height);
      job.best.proved = std::max(job.best.proved, best.proved);
    }
    steps_ += std::ranges::max(spent);
    job.round_steps = std::min(2 * job.round_steps, kLongestRound);
    release_if_settled(job);
  }

  Best assemble() {
    Best result{.offsets = std::move(offsets_), .height = lower_bound_, .proved = proved_};
    for (const Job& job : jobs_) {
      const Problem& problem = job.part.problem;
      for (int i = 0; i < problem.size(); ++i)
        result.offsets[problem.items[i].source] = job.bytes(job.best.offsets[i]);
      result.height = std::max(result.height, job.bytes(job.best.height));
    }
    return result;
  }

  const PackOptions& options_;
  const Interrupt& interrupt_;
  const int64_t lower_bound_;
  int64_t proved_;
  bool minimizing_;
  int64_t steps_ = 0;
  Offsets offsets_;
  std::vector<Job> jobs_;
};

}  // namespace

Best solve(const Problem& whole, int64_t lower_bound, const PackOptions& options,
           const Interrupt& interrupt) {
  return Solver(whole, lower_bound, options, interrupt).run();
}

}  // namespace inlay::mem
