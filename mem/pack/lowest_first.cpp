#include "lowest_first.h"

#include <bit>
#include <queue>

namespace inlay::mem {
namespace {

constexpr int kNone = std::numeric_limits<int>::max();
constexpr int kStepsPerItem = 400;
constexpr int kStepsPerLedge = 120;
constexpr int kStepsPerNode = 3;

/// The items that are still to be placed, by rank, as a k-d tree over their first and last sections.
class Waiting {
 public:
  Waiting(const Problem& problem, const Order& order, Budget& budget)
      : budget_(budget), leaves_(std::bit_ceil(order.size())), nodes_(2 * leaves_), leaf_of_(order.size()) {
    const std::span<Summary> items(nodes_.data() + leaves_, order.size());
    for (int rank = 0; rank < problem.size(); ++rank) items[rank] = {rank, problem.items[order[rank]].span};
    arrange(items, leaves_);
    for (size_t i = 0; i < items.size(); ++i) leaf_of_[items[i].rank] = leaves_ + i;
    for (size_t node = leaves_ - 1; node > 0; --node) refresh(node);
  }

  /// The least rank of an item that lies within `span`, or kNone.
  int best_within(Span span) const {
    int best = kNone;
    descend(1, span, best);
    return best;
  }

  void remove(int rank) {
    nodes_[leaf_of_[rank]] = {};
    for (size_t node = leaf_of_[rank] / 2; node > 0; node /= 2) refresh(node);
  }

 private:
  struct Summary {
    int rank = kNone;           // The least.
    Span inmost = {-1, kNone};  // The latest first section and the earliest last one.
  };

  /// Sorts items into `room` leaves, halving them each time by whichever end varies more.
  static void arrange(std::span<Summary> items, size_t room) {
    if (items.size() < 3) return;
    while (room / 2 >= items.size()) room /= 2;
    const auto spread = [&](int Span::* end) {
      const auto [least, most] =
          std::ranges::minmax(items, {}, [&](const Summary& item) { return item.inmost.*end; });
      return most.inmost.*end - least.inmost.*end;
    };
    int Span::* const end = spread(&Span::first) >= spread(&Span::last) ? &Span::first : &Span::last;
    const auto middle = items.begin() + static_cast<ptrdiff_t>(room / 2);
    std::ranges::nth_element(items, middle, {},
                             [&](const Summary& item) { return std::pair(item.inmost.*end, item.rank); });
    arrange({items.begin(), middle}, room / 2);
    arrange({middle, items.end()}, room / 2);
  }

  void refresh(size_t node) {
    const Summary& left = nodes_[2 * node];
    const Summary& right = nodes_[2 * node + 1];
    nodes_[node] = {
        std::min(left.rank, right.rank),
        {std::max(left.inmost.first, right.inmost.first), std::min(left.inmost.last, right.inmost.last)}};
  }

  void descend(size_t node, Span span, int& best) const {
    budget_.spend(kStepsPerNode);
    if (nodes_[node].rank >= best || !span.contains(nodes_[node].inmost)) return;
    if (node >= leaves_) {
      best = nodes_[node].rank;
      return;
    }
    const size_t better = 2 * node + (nodes_[2 * node + 1].rank < nodes_[2 * node].rank ? 1 : 0);
    descend(better, span, best);
    descend(better ^ 1, span, best);
  }

  Budget& budget_;
  const size_t leaves_;
  std::vector<Summary> nodes_;
  std::vector<size_t> leaf_of_;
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
    const int64_t offset = offsets[order[rank]] = round_up(ledge.level, item.alignment);
    ledges.lift(ledge, item.span, offset + round_up(item.size, problem.grain));
    waiting.remove(rank);
    ++placed;
  }
  return offsets;
}

}  // namespace inlay::mem
