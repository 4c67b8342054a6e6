// Each candidate loop and each plain step is an edge between two borders of the sequence, so the fastest way
// under a limit on bytes is a shortest path. Recomputation changes the sequence, and is tried around that.

#include "search.h"

#include <algorithm>
#include <cmath>

#include "recompute.h"

namespace inlay::plan {
namespace {

/// In stages paced, of some tens of nanoseconds each.
constexpr int64_t kEffort = 10'000'000;
constexpr int64_t kEffortOfASketchedStep = 10;
constexpr size_t kMostRecomputations = 16;
/// Each recipe is at most this share of the one before, but for the smallest.
constexpr double kSpacing = 0.96;
/// The search for the smallest ends when there is none under this share of the last.
constexpr double kFinestSpacing = 0.9999;

struct Path {
  std::vector<LoopChoice> loops;
  Cost cost;
  /// The steps during which the most is held.
  size_t peak_first = 0;
  size_t peak_end = 0;
  double weight = 0;
};

class Landscape {
 public:
  Landscape(Sketch sketch, int64_t& effort)
      : sketch_(std::make_shared<const Sketch>(std::move(sketch))),
        candidates_(find_candidates(*sketch_, effort)) {
    for (size_t step = 0; step < sketch_->steps.size(); ++step)
      steps_.push_back(estimate_step(*sketch_, step));
  }

  const std::shared_ptr<const Sketch>& sketch() const { return sketch_; }

  std::optional<Path> fastest_within(size_t bytes) const {
    return lightest([&](const Cost& cost) { return cost.bytes <= bytes ? cost.nanoseconds : kBlocked; });
  }

  /// Weighs bytes by a high power. Unlike the peak, that falls when just one of several equal peaks does.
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
    std::vector<double> weights(steps_.size() + 1, kBlocked);
    std::vector<const Candidate*> arrivals(weights.size());
    weights[0] = 0;
    const auto relax = [&](size_t first, size_t end, const Cost& cost, const Candidate* loop) {
      const double weight = weights[first] + weigh(cost);
      if (weight >= weights[end]) return;
      weights[end] = weight;
      arrivals[end] = loop;
    };
    auto candidate = candidates_.begin();
    for (size_t step = 0; step < steps_.size(); ++step) {
      relax(step, step + 1, steps_[step], nullptr);
      for (; candidate != candidates_.end() && candidate->loop.stretch.first == step; ++candidate)
        relax(step, candidate->loop.stretch.end, candidate->cost, &*candidate);
    }
    if (weights.back() == kBlocked) return std::nullopt;

    Path path{.weight = weights.back()};
    for (size_t end = steps_.size(); end > 0;) {
      const Candidate* const loop = arrivals[end];
      const size_t first = loop ? loop->loop.stretch.first : end - 1;
      const Cost& cost = loop ? loop->cost : steps_[first];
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

  std::shared_ptr<const Sketch> sketch_;
  std::vector<Candidate> candidates_;
  std::vector<Cost> steps_;
};

void add_recipes(const Landscape& landscape, double default_nanoseconds, std::vector<Recipe>& recipes) {
  // Half the recipes' spacing while that works, then ever closer to the last size that did.
  double share = (1 + kSpacing) / 2;
  for (size_t last = std::numeric_limits<size_t>::max() / 2; share < kFinestSpacing;) {
    std::optional<Path> path =
        landscape.fastest_within(static_cast<size_t>(static_cast<double>(last) * share));
    if (!path || path->cost.nanoseconds > kSlowestRecipe * default_nanoseconds || path->cost.bytes >= last) {
      share = (1 + share) / 2;
      continue;
    }
    last = path->cost.bytes;
    recipes.push_back(
        {landscape.sketch(), std::move(path->loops), last, path->cost.nanoseconds / default_nanoseconds});
  }
}

std::optional<Landscape> with_one_more_recomputation(const Landscape& landscape, int64_t& effort) {
  constexpr double kLeastGain = 0.9;
  const Path now = landscape.lowest();
  std::optional<Landscape> best;
  double best_weight = now.weight * kLeastGain;
  for (Sketch& sketch : find_recomputations(*landscape.sketch(), now.peak_first, now.peak_end)) {
    if (effort <= 0) break;
    effort -= std::ssize(sketch.steps) * kEffortOfASketchedStep;
    Landscape trial(std::move(sketch), effort);
    const double weight = trial.lowest().weight;
    if (weight >= best_weight) continue;
    best = std::move(trial);
    best_weight = weight * kLeastGain;
  }
  return best;
}

std::vector<Recipe> without_beaten(std::vector<Recipe> recipes) {
  std::ranges::stable_sort(
      recipes, {}, [](const Recipe& recipe) { return std::pair(recipe.bytes, recipe.relative_time); });
  std::vector<Recipe> kept;
  for (Recipe& recipe : recipes) {
    if (recipe.loops.empty() && recipe.sketch->recomputed == 0) continue;
    if (kept.empty() ||
        (recipe.relative_time < kept.back().relative_time &&
         static_cast<double>(recipe.bytes) * kSpacing >= static_cast<double>(kept.back().bytes)))
      kept.push_back(std::move(recipe));
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace

std::vector<Recipe> search_recipes(Sketch sketch) {
  int64_t effort = kEffort;
  const double default_nanoseconds = plain_nanoseconds(sketch, 0, sketch.steps.size());
  std::optional<Landscape> landscape(std::in_place, std::move(sketch), effort);
  std::vector<Recipe> recipes;
  for (size_t round = 0; landscape; ++round) {
    add_recipes(*landscape, default_nanoseconds, recipes);
    if (round == kMostRecomputations || effort <= 0) break;
    landscape = with_one_more_recomputation(*landscape, effort);
  }
  return without_beaten(std::move(recipes));
}

}  // namespace inlay::plan
