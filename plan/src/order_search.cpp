// The live bytes depend only on which tasks have finished, not on their order. So the exact search and the
// beam search both work on sets of finished tasks, and visit each set once.

#include "order_search.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <queue>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include <deque>
#include "future_peaks.h"
#include "heap_charge.h"

namespace inlay::plan {
namespace {

using Task = OrderProblem::Task;
using Order = std::vector<uint32_t>;
using Successors = std::vector<std::vector<uint32_t>>;

// The fixed effort of making a state. A unit of effort is about one look at a task.
constexpr int64_t kStateCost = 60;
constexpr uint32_t kNoMove = std::numeric_limits<uint32_t>::max();

uint64_t hash_of(uint64_t task) {
  uint64_t bits = (task + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

class SegmentSearch {
 public:
  /// `floor` is a peak that the whole order will reach anyway, so a lower peak in this segment gains nothing.
  SegmentSearch(const OrderProblem& problem, const Successors& successors, const Segment& segment,
                int64_t floor, size_t most_bytes)
      : problem_(problem),
        successors_(successors),
        segment_(segment),
        future_(problem, segment),
        most_bytes_(most_bytes),
        floor_(floor),
        best_peak_(segment.peak) {}

  /// Returns the effort that the search spent.
  int64_t run(int64_t effort) {
    // The narrowest beam often finds the best order, which leaves the exact search less to look at.
    run_beam(1, effort / 4);
    if (best_peak_ > floor_ && !search_exactly(effort * 2 / 3)) search_by_beam(effort);
    return spent_;
  }
  int64_t peak() const { return best_peak_; }
  /// Empty if the starting order is the best that was found.
  const Order& order() const { return best_order_; }

 private:
  struct State {
    std::vector<bool> done;
    std::vector<uint32_t> ready;
    uint32_t done_count = 0;
    uint64_t hash = 0;
    int64_t live = 0;
    /// A lower bound on the peak of every order that passes through this state.
    int64_t peak = 0;
    /// Each task's bound from `FuturePeaks`, and the highest bound among the unfinished tasks.
    std::vector<int64_t> future;
    int64_t highest_future = 0;
    /// An index into `moves_`.
    uint32_t last_move = kNoMove;
    HeapCharge charge;
  };

  struct Move {
    uint32_t task;
    uint32_t previous;
  };

  /// Charges the tables, given how many states they have listed. False once the effort or the memory is used
  /// up.
  bool may_go_on(int64_t limit, size_t listed_states = 0) {
    // A state's own fields, its choice and its entry in a hash table.
    constexpr size_t kListedBytes = sizeof(State) + 112;
    tables_.set(sizeof(Move) * moves_.size() + kListedBytes * listed_states);
    return spent_ < limit && HeapCharge::total() - others_bytes_ <= most_bytes_;
  }

  bool is_done(const State& state, uint32_t task) const {
    return task < segment_.begin || (task < segment_.end && state.done[task - segment_.begin]);
  }

  bool is_ready(const State& state, uint32_t task) {
    ++spent_;
    return task < segment_.end &&
           std::ranges::all_of(
               problem_.tasks[task].predecessors, [&](uint32_t other) { return is_done(state, other); });
  }

  TaskEffect effect(const State& state, uint32_t task) {
    return effect_of(problem_, task, [&](uint32_t other) { return ++spent_, is_done(state, other); });
  }

  std::vector<uint32_t> candidates(const State& state) {
    spent_ += static_cast<int64_t>(state.ready.size());
    int least = std::numeric_limits<int>::max();
    for (const uint32_t task : state.ready) least = std::min(least, problem_.tasks[task].priority);
    std::vector<uint32_t> allowed = state.ready;
    std::erase_if(allowed, [&](uint32_t task) { return problem_.tasks[task].priority != least; });
    return allowed;
  }

  void look_ahead(State& state, uint32_t task) {
    for (const uint32_t chunk : problem_.tasks[task].chunks) {
      const auto has_finished = [&](uint32_t user) { return is_done(state, user); };
      if (std::ranges::none_of(problem_.chunks[chunk].users, has_finished))
        future_.add_chunk(chunk, state.future);
    }

    state.future[task - segment_.begin] = std::numeric_limits<int64_t>::min();
    state.highest_future = std::ranges::max(state.future);
    state.peak = std::max(state.peak, state.highest_future);
    spent_ += static_cast<int64_t>(state.future.size() / 2);
  }

  void take(State& state, uint32_t task, const TaskEffect& change) {
    state.peak = std::max(state.peak, state.live + change.during);
    state.live += change.after;
    if (!state.future.empty()) look_ahead(state, task);
    state.done[task - segment_.begin] = true;
    ++state.done_count;
    state.hash ^= hash_of(task);
    moves_.push_back({task, state.last_move});
    state.last_move = static_cast<uint32_t>(moves_.size() - 1);
    std::erase(state.ready, task);
    for (const uint32_t next : successors_[task]) {
      if (is_ready(state, next)) state.ready.push_back(next);
    }
  }

  // A task that raises neither the peak nor the live bytes cannot do better later, so there is no choice
  // to make. This contracts views, in-place chains and shrinking steps.
  void take_free_tasks(State& state, int64_t limit) {
    for (bool has_moved = true; has_moved && spent_ < limit;) {
      has_moved = false;
      const std::vector<uint32_t> allowed = candidates(state);
      for (auto task = allowed.rbegin(); task != allowed.rend() && !has_moved; ++task) {
        const TaskEffect change = effect(state, *task);
        has_moved = change.after <= 0 && state.live + change.during <= state.peak;
        if (has_moved) take(state, *task, change);
      }
    }
  }

  State start() {
    State state{.done = std::vector<bool>(segment_.end - segment_.begin),
                .live = segment_.live_at_start,
                .peak = floor_,
                .future = future_.at_start()};
    for (uint32_t task = segment_.begin; task < segment_.end; ++task) {
      if (is_ready(state, task)) state.ready.push_back(task);
    }
    return state;
  }

  State after(State state, uint32_t task, int64_t limit) {
    spent_ += kStateCost + static_cast<int64_t>(state.done.size() / 64);
    take(state, task, effect(state, task));
    take_free_tasks(state, limit);
    // With its place in a layer, which may be half empty.
    state.charge.set(2 * sizeof(State) + state.done.size() / 8 + 2 * sizeof(uint32_t) * state.ready.size() +
                     sizeof(int64_t) * state.future.size());
    return state;
  }

  void record(const State& finished) {
    best_peak_ = finished.peak;
    best_order_.clear();
    for (uint32_t move = finished.last_move; move != kNoMove; move = moves_[move].previous)
      best_order_.push_back(moves_[move].task);
    std::ranges::reverse(best_order_);
  }

  // Dijkstra's search for the path with the lowest peak. States are taken by rising peak, and at equal peaks
  // the most advanced state goes first. So the first complete order is the best.
  bool search_exactly(int64_t limit) {
    // The peak, the number of tasks left, the live bytes, and the state's index.
    using Choice = std::tuple<int64_t, size_t, int64_t, size_t>;
    std::priority_queue<Choice, std::vector<Choice>, std::greater<>> choices;
    std::deque<State> states;
    std::unordered_map<uint64_t, int64_t> least_peak;
    const auto offer = [&](State state) {
      if (state.peak >= best_peak_) return;
      const auto [known, is_new] = least_peak.try_emplace(state.hash, state.peak);
      if (!is_new && known->second <= state.peak) return;
      known->second = state.peak;
      choices.emplace(state.peak, state.done.size() - state.done_count, state.live, states.size());
      states.push_back(std::move(state));
    };
    for (offer(start()); !choices.empty() && spent_ < limit;) {
      const State state = std::move(states[std::get<3>(choices.top())]);
      choices.pop();
      floor_ = state.peak;
      if (state.ready.empty()) return record(state), true;
      if (least_peak.at(state.hash) < state.peak) continue;
      for (const uint32_t task : candidates(state)) {
        if (!may_go_on(limit, states.size())) return false;
        if (state.live + effect(state, task).during < best_peak_) offer(after(state, task, limit));
      }
    }
    return choices.empty();
  }

  // Runs ever wider beams. Each beam keeps only the states that could beat the best order so far.
  void search_by_beam(int64_t limit) {
    for (size_t width = 4; spent_ < limit && best_peak_ > floor_; width *= 4) {
      moves_.clear();
      if (run_beam(width, limit)) return;
    }
  }

  /// Returns whether no wider beam can do better: this one dropped no state, or ran out of memory.
  bool run_beam(size_t width, int64_t limit) {
    std::map<uint32_t, std::vector<State>> by_done_count;
    by_done_count[0].push_back(start());
    bool is_complete = true;
    while (!by_done_count.empty() && spent_ < limit) {
      std::vector<State> layer = std::move(by_done_count.extract(by_done_count.begin()).mapped());
      std::ranges::stable_sort(layer, {}, [](const State& state) {
        return std::tuple(state.peak, state.highest_future, state.live);
      });
      std::unordered_set<uint64_t> seen;
      for (const State& state : layer) {
        if (state.peak >= best_peak_ || spent_ >= limit || !seen.insert(state.hash).second) continue;
        if (seen.size() > width) {
          is_complete = false;
          break;
        }
        if (state.ready.empty()) record(state);
        for (const uint32_t task : candidates(state)) {
          if (spent_ >= limit) break;
          // A wider beam would only need more.
          if (!may_go_on(limit)) return true;
          State next = after(state, task, limit);
          if (next.peak < best_peak_) by_done_count[next.done_count].push_back(std::move(next));
        }
      }
    }
    return is_complete;
  }

  const OrderProblem& problem_;
  const Successors& successors_;
  Segment segment_;
  FuturePeaks future_;
  size_t most_bytes_;
  int64_t floor_;
  int64_t best_peak_;
  Order best_order_;
  std::deque<Move> moves_;
  int64_t spent_ = 0;
  size_t others_bytes_ = HeapCharge::total();
  HeapCharge tables_;
};

// A task ends a segment if all earlier tasks lead to it and all later ones follow from it.
std::vector<Segment> find_segments(const OrderProblem& problem, const Successors& successors) {
  const auto count = static_cast<uint32_t>(problem.tasks.size());
  std::vector<int64_t> earliest_need(count + 1, count);
  for (uint32_t task = count; task-- > 0;) {
    const std::vector<uint32_t>& needs = problem.tasks[task].predecessors;
    earliest_need[task] =
        std::min(earliest_need[task + 1], needs.empty() ? int64_t{-1} : std::ranges::max(needs));
  }
  std::vector<Segment> segments;
  Segment open;
  int64_t live = 0;
  uint32_t furthest_lead = 0;
  for (uint32_t task = 0; task < count; ++task) {
    const TaskEffect change = effect_of(problem, task, [&](uint32_t other) { return other < task; });
    open.peak = std::max(open.peak, live + change.during);
    live += change.after;
    open.end = task + 1;
    if ((furthest_lead <= task && earliest_need[task + 1] >= task) || open.end == count) {
      segments.push_back(std::exchange(open, {.begin = task + 1, .live_at_start = live}));
    }
    furthest_lead = std::max(furthest_lead, successors[task].empty() ? count : successors[task].front());
  }
  return segments;
}

// No order gets below what one task needs by itself.
int64_t largest_single_need(const OrderProblem& problem) {
  int64_t largest = 0;
  for (const Task& task : problem.tasks) {
    int64_t need = task.scratch;
    for (const uint32_t chunk : task.chunks) need += problem.chunks[chunk].size;
    largest = std::max(largest, need - task.most_saved());
  }
  return largest;
}

}  // namespace

std::vector<uint32_t> search_order(const OrderProblem& problem, int64_t effort, size_t most_bytes) {
  Order order(problem.tasks.size());
  std::iota(order.begin(), order.end(), 0);
  Successors successors(order.size());
  for (const uint32_t task : order) {
    for (const uint32_t earlier : problem.tasks[task].predecessors) successors[earlier].push_back(task);
  }
  // The segment with the highest peak goes first: no other segment needs to get below its result.
  std::vector<Segment> segments = find_segments(problem, successors);
  std::ranges::stable_sort(segments, std::greater(), &Segment::peak);
  int64_t floor = largest_single_need(problem);
  for (size_t i = 0; i < segments.size() && segments[i].peak > floor; ++i) {
    const bool is_last = i + 1 == segments.size() || segments[i + 1].peak <= floor;
    SegmentSearch search(problem, successors, segments[i], floor, most_bytes);
    effort -= search.run(is_last ? effort : effort / 2);
    std::ranges::copy(search.order(), order.begin() + segments[i].begin);
    floor = std::max(floor, search.peak());
  }
  return order;
}

}  // namespace inlay::plan
