#include "lowest_first.h"

#include <bit>
#include <queue>

namespace inlay::mem {
namespace {

constexpr int kNone = std::numeric_limits<int>::max();
constexpr int kStepsPerItem = 200;
constexpr int kStepsPerLedge = 120;
constexpr int kStepsPerNode = 3;

/// The items that are still to be placed, as a tree over their order in time.
class Waiting {
 public:
  Waiting(const Problem& problem, const Order& order, Budget& budget)
      : budget_(budget),
        leaves_(static_cast<int>(std::bit_ceil(order.size()))),
        nodes_(2 * static_cast<size_t>(leaves_)),
        starting_before_(problem.sections + 1) {
    for (int rank = 0; rank < problem.size(); ++rank) {
      const Span span = problem.items[order[rank]].span;
      nodes_[leaves_ + order[rank]] = {rank, span.last};
      ++starting_before_[span.first + 1];
    }
    for (int s = 0; s < problem.sections; ++s) starting_before_[s + 1] += starting_before_[s];
    for (int node = leaves_ - 1; node > 0; --node) refresh(node);
  }

  /// The least rank of an item that lies within `span`, or kNone.
  int best_within(Span span) const {
    int best = kNone;
    for (int left = leaves_ + starting_before_[span.first], right = leaves_ + starting_before_[span.last];
         left < right; left /= 2, right /= 2) {
      if (left % 2 == 1) descend(left++, span.last, best);
      if (right % 2 == 1) descend(--right, span.last, best);
    }
    return best;
  }

  void remove(int item) {
    nodes_[leaves_ + item] = {};
    for (int node = (leaves_ + item) / 2; node > 0; node /= 2) refresh(node);
  }

 private:
  struct Least {
    int rank = kNone;
    int last = kNone;
  };

  void refresh(int node) {
    const int child = 2 * node;
    nodes_[node] = {std::min(nodes_[child].rank, nodes_[child + 1].rank),
                    std::min(nodes_[child].last, nodes_[child + 1].last)};
  }

  void descend(int node, int last, int& best) const {
    budget_.spend(kStepsPerNode);
    if (nodes_[node].rank >= best || nodes_[node].last > last) return;
    if (node >= leaves_) {
      best = nodes_[node].rank;
      return;
    }
    const int child = 2 * node;
    const int better = child + (nodes_[child + 1].rank < nodes_[child].rank ? 1 : 0);
    descend(better, last, best);
    descend(better ^ 1, last, best);
  }

  Budget& budget_;
  const int leaves_;
  std::vector<Least> nodes_;
  std::vector<int> starting_before_;
};

struct Ledge {
  Span span;
  int64_t level = kUnbounded;
};

/// The skyline as its maximal level runs. Each is noted at both of its ends.
class Ledges {
 public:
  explicit Ledges(int sections) : starting_at_(sections + 1), ending_at_(sections + 1) {
    note({{0, sections}, 0});
  }

  Ledge lowest() {
    while (starting_at_[queue_.top().second].level != queue_.top().first) queue_.pop();
    return starting_at_[queue_.top().second];
  }

  int64_t lower_neighbour(Span span) const {
    return std::min(ending_at_[span.first].level, starting_at_[span.last].level);
  }

  /// Lifts a part of a ledge.
  void lift(const Ledge& ledge, Span part, int64_t level) {
    if (part.first > ledge.span.first) note({{ledge.span.first, part.first}, ledge.level});
    if (part.last < ledge.span.last) note({{part.last, ledge.span.last}, ledge.level});
    if (ending_at_[part.first].level == level) part.first = absorb(part.first, ending_at_).first;
    if (starting_at_[part.last].level == level) part.last = absorb(part.last, starting_at_).last;
    note({part, level});
  }

 private:
  void note(const Ledge& ledge) {
    if (starting_at_[ledge.span.first].level != ledge.level) queue_.emplace(ledge.level, ledge.span.first);
    starting_at_[ledge.span.first] = ending_at_[ledge.span.last] = ledge;
  }

  /// Removes a boundary and returns the span of the ledge on one side of it.
  Span absorb(int boundary, const std::vector<Ledge>& side) {
    const Span span = side[boundary].span;
    starting_at_[boundary] = ending_at_[boundary] = {};
    return span;
  }

  using Entry = std::pair<int64_t, int>;  // A level and a first section; stale once they disagree.

  std::vector<Ledge> starting_at_;
  std::vector<Ledge> ending_at_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
};

}  // namespace

std::optional<Offsets> lowest_first(const Problem& problem, const Order& order, Budget& budget) {
  budget.spend(int64_t{kStepsPerItem} * problem.size());
  Waiting waiting(problem, order, budget);
  Ledges ledges(problem.sections);
  Offsets offsets(problem.size());
  for (int placed = 0; placed < problem.size();) {
    if (budget.exhausted()) return std::nullopt;
    budget.spend(kStepsPerLedge);
    const Ledge ledge = ledges.lowest();
    const int rank = waiting.best_within(ledge.span);
    if (rank == kNone) {
      ledges.lift(ledge, ledge.span, ledges.lower_neighbour(ledge.span));
      continue;
    }
    const Item& item = problem.items[order[rank]];
    offsets[order[rank]] = ledge.level;
    ledges.lift(ledge, item.span, ledge.level + round_up(item.size, problem.grain));
    waiting.remove(order[rank]);
    ++placed;
  }
  return offsets;
}

}  // namespace inlay::mem
