#pragma once

// `mem::LiveModel`, indexed for a search that tries many orders: each chunk lists the tasks that touch it, so
// the effect of one more task follows from the set of finished tasks alone.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace inlay::mem {
struct LiveModel;
}  // namespace inlay::mem

namespace inlay::plan {

/// A task is a node whose place the search chooses. Tasks are numbered in a valid order, which the search
/// starts from.
struct OrderProblem {
  struct Chunk {
    int64_t size = 0;
    /// The tasks that touch the chunk, in rising order.
    std::vector<uint32_t> users;
    /// The chunk stays alive to the end of the run.
    bool kept = false;
  };

  /// If the task is the last user of the chunk `input`, the task needs `saved` bytes less.
  struct Overwrite {
    uint32_t input;
    int64_t saved;
  };

  struct Task {
    /// Neither list has repeats.
    std::vector<uint32_t> predecessors;
    std::vector<uint32_t> chunks;
    /// The largest saving comes first.
    std::vector<Overwrite> overwrites;
    int64_t scratch = 0;
    /// Only the ready tasks with the lowest number may go next.
    int priority = 0;

    /// The most that an overwrite can save in any order.
    int64_t most_saved() const { return overwrites.empty() ? 0 : overwrites.front().saved; }
  };

  std::vector<Task> tasks;
  /// By `ChunkId`.
  std::vector<Chunk> chunks;
};

/// Makes a task of each of the model's nodes in `nodes`. The caller adds predecessors and priorities.
OrderProblem index_live_model(const mem::LiveModel& model, std::span<const size_t> nodes);

/// What a task adds to the bytes that were alive before it.
struct TaskEffect {
  int64_t during = 0;
  int64_t after = 0;
};

/// The effect of running the task `id` next, when `is_done` tells which tasks have finished.
template <class IsDone>
TaskEffect effect_of(const OrderProblem& problem, uint32_t id, const IsDone& is_done) {
  const OrderProblem::Task& task = problem.tasks[id];
  const auto dies = [&](const OrderProblem::Chunk& chunk) {
    return !chunk.kept && std::all_of(chunk.users.rbegin(), chunk.users.rend(),
                                      [&](uint32_t user) { return user == id || is_done(user); });
  };
  TaskEffect effect{.during = task.scratch};
  for (const uint32_t index : task.chunks) {
    const OrderProblem::Chunk& chunk = problem.chunks[index];
    const int64_t born = std::ranges::none_of(chunk.users, is_done) ? chunk.size : 0;
    effect.during += born;
    effect.after += born - (dies(chunk) ? chunk.size : 0);
  }
  const auto taken = std::ranges::find_if(
      task.overwrites, [&](const auto& offer) { return dies(problem.chunks[offer.input]); });
  if (taken != task.overwrites.end()) effect.during -= taken->saved;
  return effect;
}

}  // namespace inlay::plan
