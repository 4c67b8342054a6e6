#include "portfolio.h"

namespace inlay::mem {
namespace {

constexpr int kOpeningPasses = 3;
constexpr int kMostItemsForLongOpening = 20'000;
/// Beyond this, a search of the whole problem would only take up memory.
constexpr int kMostItemsForSearch = 200'000;
constexpr int64_t kStepsPerTurn = 500'000;
constexpr int64_t kStepsBetweenTurns = 100;
/// Above this height the searches' sums could overflow.
constexpr int64_t kTallestSearched = kUnbounded / 4;
constexpr int kMostItemsForPairs = 40;
constexpr int kFewestItemsForRepair = 60;
/// Below this many items a search of the whole problem is the better bet, and above it the greedy passes are.
constexpr int kManyItems = 3000;
constexpr int64_t kLongShot = 4;

}  // namespace

Portfolio::Portfolio(const Problem& problem, int thread) : problem_(problem), thread_(thread) {
  add(make_greedy(problem, thread), problem.size() < kManyItems ? kLongShot : 1);
}

void Portfolio::open(Best& best, const Goal& goal, const Interrupt& interrupt) {
  Strategy& greedy = *lanes_.front().strategy;
  Budget unlimited(kUnbounded, {});
  greedy.take_turn(best, goal, unlimited, kUnbounded);
  if (problem_.size() > kMostItemsForLongOpening) return;
  Budget budget(kUnbounded, interrupt);
  for (int pass = 1; pass < kOpeningPasses && !goal.is_settled(best) && !budget.exhausted(); ++pass) {
    greedy.take_turn(best, goal, budget, kUnbounded);
  }
}

void Portfolio::improve(Best& best, const Goal& goal, Budget& budget, int64_t steps) {
  const int64_t end = budget.spent() + steps;
  while (!goal.is_settled(best) && budget.spent() < end && !budget.exhausted()) {
    if (!searching_ && best.height <= kTallestSearched) add_searches();
    Lane& lane = *std::ranges::min_element(lanes_, {}, [&](const Lane& other) {
      return other.strategy->can_help(best, goal) ? other.charged : kUnbounded;
    });
    const int64_t spent = budget.spent();
    const int64_t height = best.height;
    lane.strategy->take_turn(best, goal, budget,
                             spent + std::max<int64_t>(kStepsPerTurn, 10 * problem_.size()));
    budget.spend(kStepsBetweenTurns);
    const int64_t charge = (budget.spent() - spent) * lane.cost;
    lane.charged += best.height < height ? charge / 4 : charge;
  }
}

void Portfolio::add(std::unique_ptr<Strategy> strategy, int64_t cost) {
  if (strategy) lanes_.push_back({std::move(strategy), cost});
}

void Portfolio::add_searches() {
  searching_ = true;
  const int count = problem_.size();
  const uint64_t seed = 4 * static_cast<uint64_t>(thread_);
  if (count <= kMostItemsForSearch) {
    const int64_t cost = count < kManyItems ? 1 : kLongShot;
    add(make_direct_search(problem_, seed + 1), cost);
    add(make_indirect_search(problem_, seed + 2), cost);
    add(make_simplified(problem_, thread_), 1);
  }
  if (count >= kFewestItemsForRepair) add(make_repair(problem_, seed + 3), 1);
  if (count <= kMostItemsForPairs && !problem_.all_solid()) add(make_pair_search(problem_), 1);
}

}  // namespace inlay::mem
