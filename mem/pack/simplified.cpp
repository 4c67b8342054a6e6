#include "portfolio.h"
#include "strategy.h"

namespace inlay::mem {
namespace {

/// The largest alignment, if every item could be given it.
std::optional<int64_t> common_alignment(const Problem& problem) {
  const int64_t largest = std::ranges::max(problem.items, {}, &Item::alignment).alignment;
  const bool suits_all = std::ranges::all_of(problem.items, [&](const Item& item) {
    return largest % item.alignment == 0 &&
           (!item.pinned() || (item.pin % largest == 0 && problem.is_solid(item)));
  });
  const auto is_small = [&](const Item& item) {
    return item.size + std::max<int64_t>(item.pin, 0) < kUnbounded / 4 / problem.size() - largest;
  };
  return suits_all && std::ranges::all_of(problem.items, is_small) ? std::optional(largest) : std::nullopt;
}

Problem simplify(const Problem& problem, int64_t alignment) {
  ProblemBuilder builder;
  for (int i = 0; i < problem.size(); ++i) {
    const Item& item = problem.items[i];
    const Stretch whole{item.span.first, item.span.last, 0, round_up(item.size, alignment)};
    builder.add({.size = whole.high, .pin = item.pin, .source = i}, {&whole, 1});
  }
  return std::move(builder).finish();
}

class Simplified final : public Strategy {
 public:
  Simplified(const Problem& problem, int64_t alignment, int thread)
      : problem_(problem),
        simple_(simplify(problem, alignment)),
        portfolio_(simple_, thread),
        best_{.proved = simple_.lower_bound()} {}

  bool can_help(const Best& best, const Goal& goal) const override {
    const int64_t useful = goal.all_or_nothing ? goal.height : best.height - 1;
    return best_.proved < best_.height && best_.proved <= useful / simple_.unit;
  }

  void take_turn(Best& best, const Goal& goal, Budget& budget, int64_t pause_at) override {
    const Goal own{std::max(goal.height / simple_.unit, best_.proved), goal.all_or_nothing};
    portfolio_.improve(best_, own, budget, pause_at - budget.spent());
    if (best_.offsets.empty()) return;
    Offsets offsets(problem_.size());
    for (int i = 0; i < simple_.size(); ++i)
      offsets[simple_.items[i].source] = best_.offsets[i] * simple_.unit;
    best.offer(offsets, problem_.height(offsets));
    budget.spend(problem_.size());
  }

 private:
  const Problem& problem_;
  const Problem simple_;
  Portfolio portfolio_;
  Best best_;
};

}  // namespace

std::unique_ptr<Strategy> make_simplified(const Problem& problem, int thread) {
  const auto is_simple = [&](const Item& item) { return item.pinned() || problem.is_plain(item); };
  if (std::ranges::all_of(problem.items, is_simple)) return nullptr;
  const std::optional<int64_t> alignment = common_alignment(problem);
  return alignment ? std::make_unique<Simplified>(problem, *alignment, thread) : nullptr;
}

}  // namespace inlay::mem
