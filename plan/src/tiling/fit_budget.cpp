// The search's sizes are estimates, so each recipe is judged by the plan that it really gives.

#include "fit_budget.h"

#include <algorithm>

#include "describe_loops.h"
#include "inlay/core/fail.h"
#include "search.h"

namespace inlay::plan {
namespace {

/// What `lean` may cost.
constexpr double kLeanTime = 1.15;
constexpr size_t kLeanTrials = 3;
/// A recipe may fit a budget although its estimate is this many times as much.
constexpr double kEstimateSlack = 1.15;

class Chooser {
 public:
  Chooser(Plan plain, const GraphOptions& options, const Backend& cpu, const LayOut& lay_out)
      : options_(options),
        lay_out_(lay_out),
        recipes_(search_recipes(make_sketch(plain, options, cpu))),
        plans_(recipes_.size() + 1) {
    recipes_.insert(recipes_.begin(), {.bytes = plain.summary.arena_bytes});
    plans_[0] = std::move(plain);
  }

  Plan run() && {
    size_t choice = options_.lean ? choose_lean() : 0;
    if (options_.memory_budget && bytes_of(choice) > *options_.memory_budget)
      choice = choose_within(*options_.memory_budget);
    if (options_.sweep) plan(choice).summary.sweep = list_trade_offs();
    return std::move(plan(choice));
  }

 private:
  Plan& plan(size_t index) {
    std::optional<Plan>& plan = plans_[index];
    if (plan) return *plan;
    const Recipe& recipe = recipes_[index];
    plan = lay_out_(build_loops(*recipe.sketch, recipe.loops, options_.bound_method));
    describe_loops(*plan);
    // What planning saves is measured from whole tensors.
    plan->summary.no_reuse_bytes = plans_[0]->summary.no_reuse_bytes;
    plan->summary.estimate.unplanned = plans_[0]->summary.estimate.unplanned;
    plan->summary.trade_off = {plan->summary.arena_bytes, recipe.relative_time, recipe.loops.size(),
                               recipe.sketch->recomputed};
    return *plan;
  }

  size_t bytes_of(size_t index) { return plan(index).summary.arena_bytes; }

  size_t choose_lean() {
    size_t last = 0;
    while (last + 1 < recipes_.size() && recipes_[last + 1].relative_time <= kLeanTime) ++last;
    size_t best = 0;
    for (size_t index = last - std::min(last, kLeanTrials - 1); index <= last; ++index) {
      if (bytes_of(index) < bytes_of(best)) best = index;
    }
    return best;
  }

  size_t choose_within(size_t budget) {
    for (size_t index = 1; index < recipes_.size(); ++index) {
      const bool may_fit =
          static_cast<double>(recipes_[index].bytes) <= kEstimateSlack * static_cast<double>(budget);
      if (may_fit && bytes_of(index) <= budget) return index;
    }
    size_t smallest = 0;
    for (size_t index = 1; index < recipes_.size(); ++index) {
      if (bytes_of(index) <= budget) return index;
      if (bytes_of(index) < bytes_of(smallest)) smallest = index;
    }
    refuse(plan(smallest).summary, budget);
  }

  [[noreturn]] static void refuse(const PlanSummary& smallest, size_t budget) {
    const PlanSummary::Arena& largest =
        *std::ranges::max_element(smallest.arenas, {}, &PlanSummary::Arena::bytes);
    const PlanSummary::Step& step = smallest.steps[largest.peak_step];
    throw NotEnoughMemory(
        fmt::format("no plan fits the budget of {} bytes: the smallest that was found needs {}, for {} '{}'",
                    budget, smallest.arena_bytes, step.op, step.name),
        smallest.arena_bytes);
  }

  std::vector<PlanSummary::TradeOff> list_trade_offs() {
    std::vector<PlanSummary::TradeOff> listed;
    for (size_t index = 0; index < recipes_.size(); ++index) {
      if (listed.empty() || bytes_of(index) < listed.back().arena_bytes)
        listed.push_back(plan(index).summary.trade_off);
    }
    return listed;
  }

  const GraphOptions& options_;
  const LayOut& lay_out_;
  /// The first stands for the plain plan. Plans are made when they are asked for.
  std::vector<Recipe> recipes_;
  std::vector<std::optional<Plan>> plans_;
};

}  // namespace

Plan fit_budget(Plan plain, const GraphOptions& options, const Backend& cpu, const LayOut& lay_out) {
  plain.summary.trade_off = {plain.summary.arena_bytes};
  const bool is_over_budget = options.memory_budget && plain.summary.arena_bytes > *options.memory_budget;
  if (!is_over_budget && !options.lean && !options.sweep) return plain;
  return Chooser(std::move(plain), options, cpu, lay_out).run();
}

}  // namespace inlay::plan
