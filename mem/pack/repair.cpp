#include <queue>

#include "skyline_search.h"
#include "strategy.h"

namespace inlay::mem {
namespace {

constexpr int kFewestFreed = 24;
constexpr int kTries = 2;
constexpr int kItemsPerBatch = 64;
constexpr int kStepsPerItem = 400;
constexpr int kObstacle = -1;

/// Finds the items that meet a span without a look at most of the others.
class SpanIndex {
 public:
  explicit SpanIndex(const Problem& problem)
      : items_(problem.items), batch_ends_(items_.size() / kItemsPerBatch + 1) {
    for (int i = 0; i < problem.size(); ++i) {
      int& end = batch_ends_[i / kItemsPerBatch];
      end = std::max(end, items_[i].span.last);
    }
  }

  std::vector<int> meeting(Span span, Budget& budget) const {
    std::vector<int> found;
    const int count = static_cast<int>(items_.size());
    for (int begin = 0; begin < count && items_[begin].span.first < span.last; begin += kItemsPerBatch) {
      budget.spend(2);
      if (batch_ends_[begin / kItemsPerBatch] <= span.first) continue;
      budget.spend(kItemsPerBatch);
      for (int i = begin; i < std::min(begin + kItemsPerBatch, count); ++i) {
        if (items_[i].span.meets(span)) found.push_back(i);
      }
    }
    return found;
  }

 private:
  const std::vector<Item>& items_;
  std::vector<int> batch_ends_;
};

/// The items that lie within a span and start at or above a level are set free; all else stays where it is.
struct Neighbourhood {
  Span span;
  int64_t level = 0;
  std::vector<int> freed;
  std::vector<int> fixed;
};

class Repair final : public Strategy {
 public:
  Repair(const Problem& problem, uint64_t seed) : problem_(problem), index_(problem), random_(seed) {}

  void take_turn(Best& best, const Goal& goal, Budget& budget, int64_t pause_at) override {
    if (offsets_.empty() || best.height < top(highest())) adopt(best.offsets, budget);
    while (top(highest()) > goal.height && budget.spent() < pause_at && !budget.exhausted()) {
      const int item = highest();
      const bool direct = goal.all_or_nothing ? !random_.one_in(4) : random_.one_in(4);
      const int64_t capacity = direct ? goal.height : goal.step_down_from(top(item), random_);
      const int64_t count = kFewestFreed * luby(++tries_in_vain_);
      if (repack(around(item, count, budget), capacity, budget)) tries_in_vain_ = 0;
    }
    best.offer(offsets_, top(highest()));
  }

 private:
  int64_t top(int item) const { return offsets_[item] + problem_.items[item].size; }

  int highest() {
    while (tops_.top().first != top(tops_.top().second)) tops_.pop();
    return tops_.top().second;
  }

  void adopt(const Offsets& offsets, Budget& budget) {
    offsets_ = offsets;
    std::vector<Top> tops;
    for (int i = 0; i < problem_.size(); ++i) tops.emplace_back(top(i), i);
    tops_ = std::priority_queue(std::less<Top>(), std::move(tops));
    budget.spend(int64_t{20} * problem_.size());
  }

  /// Frees about `count` items: either all those of a short span, or the upper ones of a longer span.
  Neighbourhood around(int item, int64_t count, Budget& budget) {
    const double reach = static_cast<double>(count << random_.below(3)) * problem_.sections / problem_.size();
    const auto margin = [&] {
      return static_cast<int>(std::min(reach * random_.fraction() + 1, 1.0 * problem_.sections));
    };
    const Span own = problem_.items[item].span;
    Neighbourhood near{
        .span = {std::max(own.first - margin(), 0), std::min(own.last + margin(), problem_.sections)}};
    const std::vector<int> items = index_.meeting(near.span, budget);
    budget.spend(10 * std::ssize(items));
    const auto may_move = [&](int i) {
      return near.span.contains(problem_.items[i].span) && !problem_.items[i].pinned();
    };
    Offsets levels;
    for (const int i : items) {
      if (may_move(i)) levels.push_back(offsets_[i]);
    }
    if (std::ssize(levels) > count) {
      std::ranges::nth_element(levels, levels.end() - count);
      near.level = std::min(levels.end()[-count], offsets_[item]);
    }
    for (const int i : items) {
      if (may_move(i) && offsets_[i] >= near.level) {
        near.freed.push_back(i);
      } else if (top(i) > near.level) {
        near.fixed.push_back(i);
      }
    }
    return near;
  }

  /// The room that is not free, within the neighbourhood and below the capacity.
  std::vector<Stretch> obstacles(const Neighbourhood& near, int64_t capacity) const {
    std::vector<Stretch> taken;
    const auto take = [&](Span span, int64_t low, int64_t high) {
      if (span.meets(near.span) && low < std::min(high, capacity)) {
        taken.push_back({std::max(span.first, near.span.first), std::min(span.last, near.span.last), low,
                         std::min(high, capacity)});
      }
    };
    take(near.span, 0, near.level);
    for (const int i : near.fixed) {
      for (const Piece& piece : problem_.pieces_of(problem_.items[i])) {
        take(piece.span, std::max(offsets_[i] + piece.low, near.level), offsets_[i] + piece.high);
      }
    }
    std::ranges::sort(taken, {}, [](const Stretch& s) { return std::tie(s.lower, s.upper, s.low); });
    std::vector<Stretch> merged;
    for (const Stretch& next : taken) {
      Stretch* const last = merged.empty() ? nullptr : &merged.back();
      if (last != nullptr && last->lower == next.lower && last->upper == next.upper &&
          last->high == next.low) {
        last->high = next.high;
      } else {
        merged.push_back(next);
      }
    }
    return merged;
  }

  Problem problem_of(const Neighbourhood& near, int64_t capacity) const {
    ProblemBuilder builder;
    for (const int i : near.freed) builder.add(problem_, i);
    for (const auto [lower, upper, low, high] : obstacles(near, capacity)) {
      const Stretch stretch{lower, upper, 0, high - low};
      builder.add({.size = high - low, .alignment = problem_.grain, .pin = low, .source = kObstacle},
                  {&stretch, 1});
    }
    return std::move(builder).finish();
  }

  bool repack(const Neighbourhood& near, int64_t capacity, Budget& budget) {
    const Problem local = problem_of(near, capacity);
    budget.spend(int64_t{kStepsPerItem} * local.size() + 100 * std::ssize(near.fixed));
    SkylineSearch search(local, random_.below(std::numeric_limits<int>::max()));
    Outcome outcome = Outcome::kGaveUp;
    for (int tries = 0; tries < kTries && outcome == Outcome::kGaveUp; ++tries) {
      search.restart(capacity / local.unit);
      outcome = search.resume(budget, kUnbounded);
    }
    if (outcome != Outcome::kFound) return false;
    for (int i = 0; i < local.size(); ++i) {
      const int item = local.items[i].source;
      if (item == kObstacle || offsets_[item] == search.offsets()[i] * local.unit) continue;
      offsets_[item] = search.offsets()[i] * local.unit;
      tops_.emplace(top(item), item);
    }
    return true;
  }

  using Top = std::pair<int64_t, int>;  // Of an item; stale once the item has moved.

  const Problem& problem_;
  const SpanIndex index_;
  Random random_;
  Offsets offsets_;
  std::priority_queue<Top> tops_;
  uint64_t tries_in_vain_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> make_repair(const Problem& problem, uint64_t seed) {
  return std::make_unique<Repair>(problem, seed);
}

}  // namespace inlay::mem
