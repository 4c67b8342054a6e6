// Each candidate loop and each untiled step is an edge between two positions of the sequence, so the fastest
// plan under a limit on bytes is a shortest path. Rematerialising a tensor changes the sequence, so an outer
// loop adds one such tensor at a time and searches again.

#include "search.h"

#include <algorithm>
#include <cmath>

#include "rematerialise.h"

namespace inlay::plan {
namespace {

/// A unit of effort is the timing of one stage at one tile size, which takes some tens of nanoseconds.
constexpr int64_t kEffort = 10'000'000;
constexpr int64_t kEffortOfACopiedStep = 10;
constexpr size_t kMostRematerialisations = 16;
/// A tiling is listed only if the next smaller one needs at most this share of its bytes.
constexpr double kSpacing = 0.96;
/// The search for smaller tilings ends when none fits in this share of the last one's bytes.
constexpr double kFinestSpacing = 0.9999;

struct Path {
  std::vector<LoopChoice> loops;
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
  }

  const std::shared_ptr<const TilingGraph>& graph() const { return graph_; }

  std::optional<Path> fastest_within(size_t bytes) const {
    return lightest([&](const Cost& cost) { return cost.bytes <= bytes ? cost.nanoseconds : kBlocked; });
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
      if (loop) path.loops.push_back(loop->loop);
      if (cost.bytes >= path.cost.bytes) {
        path.cost.bytes = cost.bytes;
        path.peak_first = first;
        path.peak_end = end;
      }
      path.cost.nanoseconds += cost.nanoseconds;
      end = first;
    }
    std::ranges::reverse(path.loops);
    return path;
  }

  std::shared_ptr<const TilingGraph> graph_;
  std::vector<Candidate> candidates_;
  std::vector<Cost> step_costs_;
};

void add_tilings(const CandidateGraph& candidates, double default_nanoseconds, std::vector<Tiling>& tilings) {
  // The limit falls by half of the spacing at a time. When nothing fits, it moves ever closer to the last
  // size that did fit.
  double share = (1 + kSpacing) / 2;
  for (size_t last = std::numeric_limits<size_t>::max() / 2; share < kFinestSpacing;) {
    std::optional<Path> path =
        candidates.fastest_within(static_cast<size_t>(static_cast<double>(last) * share));
    if (!path || path->cost.nanoseconds > kSlowestTiling * default_nanoseconds || path->cost.bytes >= last) {
      share = (1 + share) / 2;
      continue;
    }
    last = path->cost.bytes;
    tilings.push_back(
        {candidates.graph(), std::move(path->loops), last, path->cost.nanoseconds / default_nanoseconds});
  }
}

std::optional<CandidateGraph> with_one_more_rematerialisation(const CandidateGraph& candidates,
                                                              int64_t& effort) {
  constexpr double kLeastGain = 0.9;
  const Path now = candidates.lowest();
  std::optional<CandidateGraph> best;
  double best_weight = now.weight * kLeastGain;
  for (TilingGraph& graph : find_rematerialisations(*candidates.graph(), now.peak_first, now.peak_end)) {
    if (effort <= 0) break;
    effort -= std::ssize(graph.operations) * kEffortOfACopiedStep;
    CandidateGraph trial(std::move(graph), effort);
    const double weight = trial.lowest().weight;
    if (weight >= best_weight) continue;
    best = std::move(trial);
    best_weight = weight * kLeastGain;
  }
  return best;
}

/// Keeps the tilings that no other beats in both bytes and time, at least `kSpacing` apart, the largest
/// first.
std::vector<Tiling> pareto_front(std::vector<Tiling> tilings) {
  std::ranges::stable_sort(
      tilings, {}, [](const Tiling& tiling) { return std::pair(tiling.bytes, tiling.relative_time); });
  std::vector<Tiling> kept;
  for (Tiling& tiling : tilings) {
    if (tiling.loops.empty() && tiling.graph->rematerialised == 0) continue;
    if (kept.empty() ||
        (tiling.relative_time < kept.back().relative_time &&
         static_cast<double>(tiling.bytes) * kSpacing >= static_cast<double>(kept.back().bytes)))
      kept.push_back(std::move(tiling));
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace

std::vector<Tiling> search_tilings(TilingGraph graph, double) {
  int64_t effort = kEffort;
  const double default_nanoseconds = untiled_nanoseconds(graph, 0, graph.operations.size());
  std::optional<CandidateGraph> candidates(std::in_place, std::move(graph), effort);
  std::vector<Tiling> tilings;
  for (size_t round = 0; candidates; ++round) {
    add_tilings(*candidates, default_nanoseconds, tilings);
    if (round == kMostRematerialisations || effort <= 0) break;
    candidates = with_one_more_rematerialisation(*candidates, effort);
  }
  return pareto_front(std::move(tilings));
}

}  // namespace inlay::plan
