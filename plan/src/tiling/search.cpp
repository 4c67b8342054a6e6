// Each candidate loop and each untiled step is an edge between two positions of the sequence, so the fastest
// plan under a limit on bytes is a shortest path. Rematerialising a tensor changes the sequence, so the
// search adds one such tensor at a time and searches again. The body of an outer loop gets the same search,
// and each of its tilings is one more edge.

#include "search.h"

#include <algorithm>
#include <cmath>

#include "loop_body.h"
#include "rematerialise.h"

namespace inlay::plan {
namespace {

/// A unit of effort is the timing of one stage at one tile size, which takes some tens of nanoseconds.
constexpr int64_t kEffort = 10'000'000;
constexpr int64_t kEffortOfACopiedStep = 10;
constexpr size_t kMostRematerialisations = 16;
/// In steps, from an overwrite to its reader.
constexpr size_t kLongestOverwriteGap = 4;
/// A tiling is listed only if the next smaller one needs at most this share of its bytes.
constexpr double kSpacing = 0.96;
/// The search for smaller tilings ends when none fits in this share of the last one's bytes.
constexpr double kFinestSpacing = 0.9999;
/// Inner loops shrink only an outer loop's scratch, so they are not tried if the tensors that it holds whole
/// are over this many times as large.
constexpr size_t kMostWholePerScratch = 4;
/// No further outer loop is tried once the bodies so far hold about this much.
constexpr size_t kBytesOfBodies = 2 << 20;
/// An outer loop counts as one over a batch if it leaves no more than this share of the time to other steps.
constexpr double kMostTimeOutsideABatch = 0.01;

/// What tilings are measured against.
struct TimeScale {
  double default_nanoseconds = 0;
  double slowest_nanoseconds = 0;
  double streamed_byte_nanoseconds = 0;
};

struct Path {
  std::vector<LoopChoice> loops;
  std::vector<Rereads> rereads;
  Cost cost;
  /// The steps [peak_first, peak_end) of the edge with the most live bytes.
  size_t peak_first = 0;
  size_t peak_end = 0;
  double weight = 0;
};

/// The edges for one sequence of steps, and the shortest paths through them.
class CandidateGraph {
 public:
  CandidateGraph(TilingGraph graph, int64_t& effort)
      : graph_(std::make_shared<const TilingGraph>(std::move(graph))),
        candidates_(find_candidates(*graph_, effort)) {
    for (size_t step = 0; step < graph_->operations.size(); ++step)
      step_costs_.push_back(step_cost(*graph_, step));
    charge_.set(sizeof(Candidate) * candidates_.capacity());
  }

  const std::shared_ptr<const TilingGraph>& graph() const { return graph_; }

  /// A copy with further edges.
  CandidateGraph with(std::span<const Candidate> more) const {
    CandidateGraph copy = *this;
    copy.candidates_.insert(copy.candidates_.end(), more.begin(), more.end());
    std::ranges::stable_sort(copy.candidates_, {},
                             [](const Candidate& candidate) { return candidate.loop.range.first; });
    copy.charge_.set(sizeof(Candidate) * copy.candidates_.capacity());
    return copy;
  }

  /// The window for streamed weights is taken to be as large as the arena. That is never wrong by much, and
  /// keeps the result independent of the limit.
  std::optional<Path> fastest_within(size_t bytes, double streamed_byte_nanoseconds) const {
    return lightest([&](const Cost& cost) {
      if (cost.bytes > bytes) return kBlocked;
      return cost.nanoseconds + streamed_byte_nanoseconds * cost.rereads.beyond(static_cast<double>(bytes));
    });
  }

  /// The path with the least sum of its edges' bytes to the eighth power. That sum is dominated by the peak,
  /// but it also falls when only one of several equal peaks is lowered.
  Path lowest() const {
    return *lightest([](const Cost& cost) {
      const double square = static_cast<double>(cost.bytes) * static_cast<double>(cost.bytes);
      return square * square * square * square;
    });
  }

 private:
  static constexpr double kBlocked = HUGE_VAL;

  template <class Weigh>
  std::optional<Path> lightest(const Weigh& weigh) const {
    std::vector<double> weights(step_costs_.size() + 1, kBlocked);
    std::vector<const Candidate*> arrivals(weights.size());
    weights[0] = 0;
    const auto relax = [&](size_t first, size_t end, const Cost& cost, const Candidate* loop) {
      const double weight = weights[first] + weigh(cost);
      if (weight >= weights[end]) return;
      weights[end] = weight;
      arrivals[end] = loop;
    };
    auto candidate = candidates_.begin();
    for (size_t step = 0; step < step_costs_.size(); ++step) {
      relax(step, step + 1, step_costs_[step], nullptr);
      for (; candidate != candidates_.end() && candidate->loop.range.first == step; ++candidate)
        relax(step, candidate->loop.range.end, candidate->cost, &*candidate);
    }
    if (weights.back() == kBlocked) return std::nullopt;

    Path path{.weight = weights.back()};
    for (size_t end = step_costs_.size(); end > 0;) {
      const Candidate* const loop = arrivals[end];
      const size_t first = loop ? loop->loop.range.first : end - 1;
      const Cost& cost = loop ? loop->cost : step_costs_[first];
      if (loop) {
        path.loops.push_back(loop->loop);
        path.rereads.push_back(cost.rereads);
      }
      if (cost.bytes >= path.cost.bytes) {
        path.cost.bytes = cost.bytes;
        path.peak_first = first;
        path.peak_end = end;
      }
      path.cost.nanoseconds += cost.nanoseconds;
      end = first;
    }
    std::ranges::reverse(path.loops);
    std::ranges::reverse(path.rereads);
    return path;
  }

  std::shared_ptr<const TilingGraph> graph_;
  std::vector<Candidate> candidates_;
  std::vector<Cost> step_costs_;
  HeapCharge charge_;
};

/// Returns the bytes of the smallest.
size_t add_tilings(const CandidateGraph& candidates, const TimeScale& scale, std::vector<Tiling>& tilings) {
  // The limit falls by half of the spacing at a time. When nothing fits, it moves ever closer to the last
  // size that did fit.
  double share = (1 + kSpacing) / 2;
  size_t last = std::numeric_limits<size_t>::max() / 2;
  while (share < kFinestSpacing) {
    std::optional<Path> path = candidates.fastest_within(
        static_cast<size_t>(static_cast<double>(last) * share), scale.streamed_byte_nanoseconds);
    if (!path || path->cost.nanoseconds > scale.slowest_nanoseconds || path->cost.bytes >= last) {
      share = (1 + share) / 2;
      continue;
    }
    last = path->cost.bytes;
    tilings.push_back({candidates.graph(), std::move(path->loops), last,
                       path->cost.nanoseconds / scale.default_nanoseconds, std::move(path->rereads)});
  }
  return last;
}

/// The earliest step from which a tensor that the steps [first, end) read has only been overwritten or
/// viewed.
size_t first_overwrite(const TilingGraph& graph, size_t first, size_t end) {
  size_t earliest = first;
  for (size_t step = end; step-- > earliest;) {
    if (step < first && graph.memory.nodes[step].overwrites.empty() && !graph.is_view(step)) continue;
    for (const ValueId id : graph.reads(step)) {
      const size_t producer = graph.tensors[id].producer;
      if (producer < earliest && earliest - producer <= kLongestOverwriteGap &&
          (graph.is_view(producer) || !graph.memory.nodes[producer].overwrites.empty()))
        earliest = producer;
    }
  }
  return earliest;
}

std::optional<CandidateGraph> with_one_more_rematerialisation(const CandidateGraph& candidates,
                                                              int64_t& effort) {
  constexpr double kLeastGain = 0.9;
  const Path now = candidates.lowest();
  std::optional<CandidateGraph> best;
  double best_weight = now.weight * kLeastGain;
  const auto try_those_alive_in = [&](size_t first, size_t end) {
    for (TilingGraph& graph : find_rematerialisations(*candidates.graph(), first, end)) {
      if (effort <= 0) break;
      effort -= std::ssize(graph.operations) * kEffortOfACopiedStep;
      CandidateGraph trial(std::move(graph), effort);
      const double weight = trial.lowest().weight;
      if (weight >= best_weight) continue;
      best = std::move(trial);
      best_weight = weight * kLeastGain;
    }
  };
  try_those_alive_in(now.peak_first, now.peak_end);
  // The tensor at the peak may have been written over the one that is worth computing again.
  const size_t earlier = first_overwrite(*candidates.graph(), now.peak_first, now.peak_end);
  if (!best && earlier < now.peak_first) try_those_alive_in(earlier, now.peak_first);
  return best;
}

/// Keeps the tilings that no other beats in both bytes and time, at least `kSpacing` apart, the largest
/// first.
std::vector<Tiling> pareto_front(std::vector<Tiling> tilings) {
  std::ranges::stable_sort(
      tilings, {}, [](const Tiling& tiling) { return std::pair(tiling.bytes, tiling.relative_time); });
  std::vector<Tiling> kept;
  for (Tiling& tiling : tilings) {
    if (kept.empty() ||
        (tiling.relative_time < kept.back().relative_time &&
         static_cast<double>(tiling.bytes) * kSpacing >= static_cast<double>(kept.back().bytes)))
      kept.push_back(std::move(tiling));
  }
  std::ranges::reverse(kept);
  return kept;
}

void add_rematerialised_tilings(CandidateGraph plain, const TimeScale& scale, int64_t& effort,
                                std::vector<Tiling>& tilings) {
  std::optional<CandidateGraph> candidates = std::move(plain);
  for (size_t round = 0; round < kMostRematerialisations && effort > 0; ++round) {
    candidates = with_one_more_rematerialisation(*candidates, effort);
    if (!candidates) return;
    add_tilings(*candidates, scale, tilings);
    tilings = pareto_front(std::move(tilings));
  }
}

/// The edges that outer loops add, and the time at which the search with those edges gives up.
struct OuterLoops {
  std::vector<Candidate> edges;
  TimeScale scale;
};

/// Adds an edge for each tiling of the range's body, unless inner loops cannot pay.
void add_outer_loops(const TilingGraph& graph, const LoopRange& range, int64_t& effort, OuterLoops& found) {
  auto& [edges, scale] = found;
  const LoopPartition partition = partition_range(graph, range);
  const LoopCostModel model(graph, range, partition);
  const std::optional<Cost> flat = model.estimate({});
  effort -= std::ssize(partition.stages);
  const double others = scale.default_nanoseconds - untiled_nanoseconds(graph, range.first, range.end);
  const double turns =
      static_cast<double>(partition.stages[0].extent) / static_cast<double>(partition.stages[0].unit);
  if (!flat || turns <= 1 || model.whole_bytes() > kMostWholePerScratch * (flat->bytes - model.least_bytes()))
    return;
  // A batch may take as long as its samples would one at a time, although a whole batch reads weights once.
  if (others + model.outside_nanoseconds() <= kMostTimeOutsideABatch * scale.default_nanoseconds)
    scale.slowest_nanoseconds =
        std::max(scale.slowest_nanoseconds, kSlowestTiling * (others + flat->nanoseconds));
  if (others + flat->nanoseconds > scale.slowest_nanoseconds) return;
  std::ranges::move(find_candidates(graph, range, effort), std::back_inserter(edges));

  effort -= std::ssize(graph.operations) * kEffortOfACopiedStep;
  CandidateGraph body(make_body(graph, range, partition), effort);
  // Measured against one nanosecond, a body's relative time is the time of a turn.
  const TimeScale turn{1, (scale.slowest_nanoseconds - others - model.outside_nanoseconds()) / turns,
                       scale.streamed_byte_nanoseconds};
  std::vector<Tiling> tilings;
  add_tilings(body, turn, tilings);
  add_rematerialised_tilings(std::move(body), turn, effort, tilings);
  for (Tiling& tiling : pareto_front(std::move(tilings))) {
    Cost cost{model.whole_bytes() + tiling.bytes, model.outside_nanoseconds() + turns * tiling.relative_time,
              flat->rereads};
    for (const Rereads& inner : tiling.rereads) cost.rereads.total_bytes += turns * inner.total_bytes;
    edges.push_back({{range, {}, std::make_shared<const Tiling>(std::move(tiling))}, cost});
  }
}

/// The ranges with the highest peaks come first, in case the effort or the memory runs out.
OuterLoops find_outer_loops(const TilingGraph& graph, const TimeScale& scale) {
  int64_t effort = kEffort;
  std::vector<LoopRange> ranges = find_outer_ranges(graph, effort);
  std::ranges::stable_sort(ranges, std::greater(), [&](const LoopRange& range) {
    const size_t steps = range.end - range.first;
    return std::pair(std::ranges::max(std::span(graph.live.during).subspan(range.first, steps)), steps);
  });
  OuterLoops found{.scale = scale};
  // Each edge keeps its body, which is as large as the graph.
  const size_t most_bytes = HeapCharge::total() + kBytesOfBodies + 2 * graph.charge.bytes();
  for (const LoopRange& range : ranges) {
    if (effort > 0 && HeapCharge::total() < most_bytes) add_outer_loops(graph, range, effort, found);
  }
  return found;
}

TimeScale scale_of(const TilingGraph& graph, double streamed_byte_nanoseconds) {
  const double default_nanoseconds = untiled_nanoseconds(graph, 0, graph.operations.size());
  return {default_nanoseconds, kSlowestTiling * default_nanoseconds, streamed_byte_nanoseconds};
}

std::vector<Tiling> worth_listing(std::vector<Tiling> tilings) {
  std::erase_if(tilings, [](const Tiling& tiling) {
    return tiling.loops.empty() && tiling.graph->rematerialised == 0;
  });
  return pareto_front(std::move(tilings));
}

}  // namespace

std::vector<Tiling> search_flat_tilings(TilingGraph graph, double streamed_byte_nanoseconds) {
  const TimeScale scale = scale_of(graph, streamed_byte_nanoseconds);
  int64_t effort = kEffort;
  std::vector<Tiling> tilings;
  add_tilings(CandidateGraph(std::move(graph), effort), scale, tilings);
  return worth_listing(std::move(tilings));
}

std::vector<Tiling> search_tilings(TilingGraph graph, double streamed_byte_nanoseconds) {
  const TimeScale scale = scale_of(graph, streamed_byte_nanoseconds);
  const OuterLoops outer = find_outer_loops(graph, scale);
  int64_t effort = kEffort;
  CandidateGraph candidates(std::move(graph), effort);
  std::vector<Tiling> tilings;
  const size_t least_flat = add_tilings(candidates, scale, tilings);
  const size_t least =
      outer.edges.empty() ? least_flat : add_tilings(candidates.with(outer.edges), outer.scale, tilings);
  // Bodies rematerialise for themselves. Where they gain much, doing so for whole tensors cannot compete.
  if (2 * least > least_flat) add_rematerialised_tilings(std::move(candidates), scale, effort, tilings);
  return worth_listing(std::move(tilings));
}

}  // namespace inlay::plan
