#include "portfolio.h"

namespace inlay::mem {
namespace {

constexpr int kOpeningPasses = 3;
constexpr int kMostItemsForLongOpening = 50'000;
constexpr int kMostItemsForSearch = 200'000;
constexpr int64_t kStepsPerTurn = 500'000;
/// Above this height the searches' sums could overflow.
constexpr int64_t kTallestSearched = kUnbounded / 4;
constexpr int kMostItemsForPairs = 40;
constexpr int kFewestItemsForRepair = 60;
/// From here on a search of the whole problem is a long shot.
constexpr int kManyItems = 3000;

}  // namespace

Portfolio::Portfolio(const Problem& problem, int thread)
    : problem_(problem), seed_(4 * static_cast<uint64_t>(thread)) {
  lanes_.push_back({make_greedy(problem, seed_), problem.size() < kManyItems ? 4 : 1});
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
  if (lanes_.size() == 1 && best.height <= kTallestSearched) add_searches();
  const int64_t end = budget.spent() + steps;
  while (!goal.is_settled(best) && budget.spent() < end && !budget.exhausted()) {
    Lane& lane = *std::ranges::min_element(lanes_, {}, &Lane::charged);
    const int64_t spent = budget.spent();
    const int64_t height = best.height;
    lane.strategy->take_turn(best, goal, budget,
                             spent + std::max<int64_t>(kStepsPerTurn, 10 * problem_.size()));
    budget.spend(100);
    const int64_t charge = (budget.spent() - spent) * lane.cost;
    lane.charged += best.height < height ? charge / 4 : charge;
  }
}

void Portfolio::add_searches() {
  const int64_t cost = problem_.size() < kManyItems ? 1 : 4;
  if (problem_.size() <= kMostItemsForSearch) {
    lanes_.push_back({make_direct_search(problem_, seed_ + 1), cost});
    lanes_.push_back({make_indirect_search(problem_, seed_ + 2), cost});
  }
  if (problem_.size() >= kFewestItemsForRepair) lanes_.push_back({make_repair(problem_, seed_ + 3), 1});
  if (problem_.size() <= kMostItemsForPairs && !problem_.all_solid())
    lanes_.push_back({make_pair_search(problem_), 1});
}

}  // namespace inlay::mem
