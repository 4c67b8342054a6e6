#include "first_fit.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace inlay::mem {
namespace {

constexpr int kStepsPerItem = 400;
constexpr int kStepsPerInsertion = 30;

struct Range {
  int64_t low;
  int64_t high;
};

/// Sorted, with touching ranges merged.
using RangeSet = std::vector<Range>;

void insert(RangeSet& set, Range range) {
  const auto first = std::ranges::lower_bound(set, range.low, {}, &Range::high);
  auto last = first;
  while (last != set.end() && last->low <= range.high) ++last;
  if (first == last) {
    set.insert(first, range);
  } else {
    *first = {std::min(range.low, first->low), std::max(range.high, last[-1].high)};
    set.erase(first + 1, last);
  }
}

/// Closes the smaller half of the holes between the ranges.
void close_small_holes(RangeSet& set) {
  std::vector<int64_t> holes;
  for (size_t i = 1; i < set.size(); ++i) holes.push_back(set[i].low - set[i - 1].high);
  const auto median = holes.begin() + std::ssize(holes) / 2;
  std::ranges::nth_element(holes, median);
  size_t kept = 0;
  for (size_t i = 1; i < set.size(); ++i) {
    if (set[i].low - set[kept].high > *median) set[++kept].low = set[i].low;
    set[kept].high = set[i].high;
  }
  set.resize(kept + 1);
}

/// The units taken in each section, as a segment tree over time. Merging keeps the sets short, so a query
/// costs about as much as there are holes, however many items it meets.
class Occupancy {
 public:
  Occupancy(const Problem& problem, size_t most_holes, Budget& budget)
      : problem_(problem),
        most_holes_(most_holes),
        budget_(budget),
        leaves_(std::bit_ceil(static_cast<unsigned>(problem.sections))),
        throughout_(leaves_),
        somewhere_(size_t{2} * leaves_) {}

  void take(const Item& item, int64_t offset) {
    for (const Piece& piece : problem_.pieces_of(item)) {
      const auto add_to = [&](RangeSet& set) {
        budget_.spend(kStepsPerInsertion + std::ssize(set) / 8);
        insert(set, {offset + piece.low, offset + piece.high});
        if (set.size() > most_holes_) close_small_holes(set);
      };
      for_each_node(piece.span, [&](unsigned node) {
        add_to(somewhere_[node]);
        if (node < leaves_) add_to(throughout_[node]);
      });
      for_each_ancestor(piece.span, [&](unsigned node) { add_to(somewhere_[node]); });
    }
  }

  int64_t lowest_free(const Item& item) {
    cursors_.clear();
    for (const Piece& piece : problem_.pieces_of(item)) {
      const auto watch = [&](const RangeSet& set) {
        if (!set.empty()) cursors_.push_back({set.data(), set.data() + set.size(), {piece.low, piece.high}});
      };
      for_each_node(piece.span, [&](unsigned node) { watch(somewhere_[node]); });
      for_each_ancestor(piece.span, [&](unsigned node) { watch(throughout_[node]); });
    }
    int64_t offset = 0;
    for (int64_t previous = -1; previous != offset;) {
      previous = offset;
      budget_.spend(3 * std::ssize(cursors_));
      for (Cursor& cursor : cursors_) offset = pass(cursor, offset, item.alignment);
    }
    return offset;
  }

 private:
  /// The ranges of one set that a piece has yet to pass on its way up.
  struct Cursor {
    const Range* next;
    const Range* end;
    Range window;
  };

  /// The lowest offset from `offset` up that is clear of the cursor's set.
  int64_t pass(Cursor& cursor, int64_t offset, int64_t alignment) {
    const Range* next = cursor.next;
    for (; next != cursor.end && next->low < offset + cursor.window.high; ++next) {
      if (next->high > offset + cursor.window.low)
        offset = round_up(next->high - cursor.window.low, alignment);
    }
    budget_.spend(3 * (next - std::exchange(cursor.next, next)));
    return offset;
  }

  /// Visits the fewest nodes that make up a span.
  template <class Visit>
  void for_each_node(Span span, Visit visit) const {
    for (unsigned left = leaves_ + span.first, right = leaves_ + span.last; left < right;
         left /= 2, right /= 2) {
      if (left % 2 == 1) visit(left++);
      if (right % 2 == 1) visit(--right);
    }
  }

  /// Visits the nodes above the ends of a span, which include all that it covers only in part.
  template <class Visit>
  void for_each_ancestor(Span span, Visit visit) const {
    for (unsigned left = (leaves_ + span.first) / 2, right = (leaves_ + span.last - 1) / 2; left > 0;
         left /= 2, right /= 2) {
      visit(left);
      if (right != left) visit(right);
    }
  }

  const Problem& problem_;
  const size_t most_holes_;
  Budget& budget_;
  const unsigned leaves_;
  std::vector<RangeSet> throughout_;  // Taken by pieces that cover the node but not its parent.
  std::vector<RangeSet> somewhere_;   // Taken by pieces stored at the node or below it.
  std::vector<Cursor> cursors_;
};

}  // namespace

std::optional<Offsets> first_fit(const Problem& problem, const Order& order, size_t most_holes,
                                 Budget& budget) {
  budget.spend(int64_t{kStepsPerItem} * problem.size());
  Occupancy occupancy(problem, most_holes, budget);
  Offsets offsets(problem.size());
  for (int i = 0; i < problem.size(); ++i) {
    const Item& item = problem.items[i];
    if (item.pinned()) occupancy.take(item, offsets[i] = item.pin);
  }
  for (const int i : order) {
    if (budget.exhausted()) return std::nullopt;
    const Item& item = problem.items[i];
    if (!item.pinned()) occupancy.take(item, offsets[i] = occupancy.lowest_free(item));
  }
  return offsets;
}

}  // namespace inlay::mem
