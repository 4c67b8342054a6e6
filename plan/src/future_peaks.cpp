#include "future_peaks.h"

#include <algorithm>
#include <bitset>
#include <set>

namespace inlay::plan {
namespace {

using TaskSet = std::bitset<FuturePeaks::kMaxTasks>;

/// Each task's ancestors and descendants within a segment. Both sets include the task itself.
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
  std::set<uint32_t> chunks;
  for (uint32_t id = segment.begin; id < segment.end; ++id) {
    const OrderProblem::Task& task = problem.tasks[id];
    chunks.insert(task.chunks.begin(), task.chunks.end());
    at_start_.push_back(segment.live_at_start + task.scratch - task.most_saved());
  }
  const Kinship kinship(problem, segment);
  for (const uint32_t id : chunks) {
    const OrderProblem::Chunk& chunk = problem.chunks[id];
    const bool exists = chunk.users.front() < segment.begin;
    TaskSet made = exists ? ~TaskSet() : TaskSet();
    TaskSet needed = chunk.kept || chunk.users.back() >= segment.end ? ~TaskSet() : TaskSet();
    for (auto user = std::ranges::lower_bound(chunk.users, segment.begin);
         user != chunk.users.end() && *user < segment.end; ++user) {
      made |= kinship.descendants[*user - segment.begin];
      needed |= kinship.ancestors[*user - segment.begin];
    }
    std::vector<uint32_t>& burdened = burdened_tasks_[id];
    for (uint32_t task = 0; task < at_start_.size(); ++task) {
      at_start_[task] += (made[task] && needed[task] ? chunk.size : 0) - (exists ? chunk.size : 0);
      if (needed[task] && !made[task]) burdened.push_back(task);
    }
  }
}

void FuturePeaks::add_chunk(uint32_t chunk, std::vector<int64_t>& bounds) const {
  for (const uint32_t task : burdened_tasks_.at(chunk)) bounds[task] += problem_.chunks[chunk].size;
}

}  // namespace inlay::plan
