#include "first_fit.h"
#include "lowest_first.h"
#include "priorities.h"
#include "strategy.h"

namespace inlay::mem {
namespace {

constexpr size_t kFewestHolesKept = 64;

/// Builds a placement from an ordering, then turns it upside down and lets the items drop, the highest first,
/// each into the lowest hole that fits it. It goes on turning while that helps.
class Greedy final : public Strategy {
 public:
  Greedy(const Problem& problem, uint64_t seed)
      : problem_(problem),
        random_(seed),
        noisy_(seed != 0),
        hinted_(!noisy_ &&
                std::ranges::any_of(problem.items, [](const Item& item) { return item.hint >= 0; })) {}

  void take_turn(Best& best, const Goal&, Budget& budget, int64_t) override {
    const bool fresh = turns_in_vain_ >= kMostTurnsInVain;
    std::optional<Offsets> offsets = fresh ? build(budget) : turn_over(budget);
    if (!offsets) return;
    offsets_ = std::move(*offsets);
    const int64_t height = problem_.height(offsets_);
    best.offer(offsets_, height);
    if (fresh || height < lowest_) {
      lowest_ = height;
      turns_in_vain_ = 0;
    } else {
      ++turns_in_vain_;
    }
  }

 private:
  static constexpr int kMostTurnsInVain = 2;

  /// The first passes are quick, and later ones thorough.
  size_t most_holes() const { return kFewestHolesKept << std::min(builds_ - 1, 16); }

  std::optional<Offsets> build(Budget& budget) {
    const int count = problem_.size();
    const int build = builds_++ - (hinted_ ? 1 : 0);
    if (build < 0) {
      // As unsigned, a missing hint comes last.
      const auto hint = [&](int i) { return static_cast<uint64_t>(problem_.items[i].hint); };
      return first_fit(problem_, least_first(count, hint), most_holes(), budget);
    }
    // A round of the orderings ends with first fit decreasing: the largest first, each into the lowest hole.
    const int turn = build % (kOrderingCount + 1);
    const bool classic = turn == kOrderingCount;
    std::vector<double> ranks = priorities(problem_, classic ? Ordering::kSize : static_cast<Ordering>(turn));
    if (noisy_ || build > kOrderingCount) add_noise(ranks, 2 * random_.fraction(), random_);
    const Order order = least_first(count, [&](int i) { return -ranks[i]; });
    if (classic) return first_fit(problem_, order, most_holes(), budget);
    std::optional<Offsets> offsets = lowest_first(problem_, order, budget);
    if (!offsets || std::ranges::none_of(problem_.items, &Item::pinned)) return offsets;
    return first_fit(problem_, least_first(count, [&](int i) { return (*offsets)[i]; }), most_holes(),
                     budget);
  }

  std::optional<Offsets> turn_over(Budget& budget) const {
    const auto depth = [&](int i) { return -offsets_[i] - problem_.items[i].size; };
    return first_fit(problem_, least_first(problem_.size(), depth), most_holes(), budget);
  }

  const Problem& problem_;
  Random random_;
  const bool noisy_;
  const bool hinted_;
  int builds_ = 0;
  int turns_in_vain_ = kMostTurnsInVain;
  Offsets offsets_;
  int64_t lowest_ = kUnbounded;  // Since the last build.
};

}  // namespace

std::unique_ptr<Strategy> make_greedy(const Problem& problem, uint64_t seed) {
  return std::make_unique<Greedy>(problem, seed);
}

}  // namespace inlay::mem
