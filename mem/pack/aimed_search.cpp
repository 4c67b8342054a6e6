#include <functional>

#include "pair_search.h"
#include "skyline_search.h"
#include "strategy.h"

namespace inlay::mem {
namespace {

/// Runs a search try after try, each at the capacity that `aim` chooses.
class AimedSearch final : public Strategy {
 public:
  using Aim = std::function<int64_t(const Best&, const Goal&)>;

  AimedSearch(const Problem& problem, std::unique_ptr<CapacitySearch> search, Aim aim)
      : problem_(problem), search_(std::move(search)), aim_(std::move(aim)) {}

  void take_turn(Best& best, const Goal& goal, Budget& budget, int64_t pause_at) override {
    const bool overtaken = capacity_ >= best.height || capacity_ < best.proved;
    if (outcome_ != Outcome::kPaused || overtaken) search_->restart(capacity_ = aim_(best, goal));
    outcome_ = search_->resume(budget, pause_at);
    if (outcome_ == Outcome::kFound) best.offer(search_->offsets(), problem_.height(search_->offsets()));
    if (outcome_ == Outcome::kImpossible) best.proved = capacity_ + 1;
  }

 private:
  const Problem& problem_;
  const std::unique_ptr<CapacitySearch> search_;
  const Aim aim_;
  int64_t capacity_ = 0;
  Outcome outcome_ = Outcome::kGaveUp;
};

}  // namespace

std::unique_ptr<Strategy> make_direct_search(const Problem& problem, uint64_t seed) {
  const auto aim = [grain = problem.grain](const Best& best, const Goal& goal) {
    // Which item is on top decides the last few bytes, so those come after the rest.
    const int64_t padded = round_up(goal.height, grain);
    return padded < best.height && !goal.all_or_nothing ? padded : goal.height;
  };
  return std::make_unique<AimedSearch>(problem, std::make_unique<SkylineSearch>(problem, seed), aim);
}

std::unique_ptr<Strategy> make_indirect_search(const Problem& problem, uint64_t seed) {
  const auto aim = [random = Random(~seed)](const Best& best, const Goal& goal) mutable {
    constexpr int kHalvings = 10;
    if (goal.all_or_nothing) return best.proved + (goal.height - best.proved) / 4 * random.below(4);
    if (random.one_in(2)) return goal.step_down_from(best.height, random);
    // Just above a goal that is out of reach, the search still prunes almost as much.
    return goal.height + ((best.height - goal.height) >> (1 + random.below(kHalvings)));
  };
  return std::make_unique<AimedSearch>(problem, std::make_unique<SkylineSearch>(problem, seed), aim);
}

std::unique_ptr<Strategy> make_pair_search(const Problem& problem) {
  const auto aim = [](const Best& best, const Goal& goal) {
    return goal.all_or_nothing ? goal.height : best.height - 1;
  };
  return std::make_unique<AimedSearch>(problem, std::make_unique<PairSearch>(problem), aim);
}

}  // namespace inlay::mem
