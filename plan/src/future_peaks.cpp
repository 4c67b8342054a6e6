#include "future_peaks.h"

#include <algorithm>
#include <bitset>
#include <set>

namespace inlay::plan {
namespace {

using TaskSet = std::bitset<FuturePeaks::kMaxTasks>;

/// Each task's ancestors and descendants within a segment, itself among both.
struct Kinship {
  Kinship(const OrderProblem& problem, const Segment& segment)
      : ancestors(segment.end - segment.begin), descendants(ancestors.size()) {
    for (size_t task = 0; task < ancestors.size(); ++task) {
      ancestors[task].set(task);
      for (const uint32_t earlier : problem.tasks[segment.begin + task].predecessors) {
        if (earlier >= segment.begin) ancestors[task] |= ancestors[earlier - segment.begin];
      }
      for (size_t other = 0; other <= task; ++other) descendants[other][task] = ancestors[task][other];
    }
  }

  std::vector<TaskSet> ancestors;
  std::vector<TaskSet> descendants;
};

}  // namespace

FuturePeaks::FuturePeaks(const OrderProblem& problem, const Segment& segment) : problem_(problem) {
  if (segment.end - segment.begin > kMaxTasks) return;
  std::set<uint32_t> blocks;
  for (uint32_t id = segment.begin; id < segment.end; ++id) {
    const OrderProblem::Task& task = problem.tasks[id];
    blocks.insert(task.blocks.begin(), task.blocks.end());
    int64_t saved = 0;
    for (const OrderProblem::Overwrite& offer : task.overwrites)
      saved = std::max(saved, problem.blocks[offer.output].size);
    at_start_.push_back(segment.live_at_start + task.scratch - saved);
  }
  const Kinship kinship(problem, segment);
  for (const uint32_t id : blocks) {
    const OrderProblem::Block& block = problem.blocks[id];
    const bool exists = block.users.front() < segment.begin;
    TaskSet made = exists ? ~TaskSet() : TaskSet();
    TaskSet needed = block.kept || block.users.back() >= segment.end ? ~TaskSet() : TaskSet();
    for (auto user = std::ranges::lower_bound(block.users, segment.begin);
         user != block.users.end() && *user < segment.end; ++user) {
      made |= kinship.descendants[*user - segment.begin];
      needed |= kinship.ancestors[*user - segment.begin];
    }
    std::vector<uint32_t>& burdened = burdened_tasks_[id];
    for (uint32_t task = 0; task < at_start_.size(); ++task) {
      at_start_[task] += (made[task] && needed[task] ? block.size : 0) - (exists ? block.size : 0);
      if (needed[task] && !made[task]) burdened.push_back(task);
    }
  }
}

void FuturePeaks::add_block(uint32_t block, std::vector<int64_t>& figures) const {
  for (const uint32_t task : burdened_tasks_.at(block)) figures[task] += problem_.blocks[block].size;
}

}  // namespace inlay::plan
