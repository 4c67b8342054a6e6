#include "first_fit.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "priorities.h"

namespace inlay::mem {
namespace {

constexpr int kStepsPerItem = 400;
constexpr int kStepsPerInsertion = 80;

struct Range {
  int64_t low;
  int64_t high;
};

/// Sorted, with touching ranges merged.
using RangeSet = std::vector<Range>;

/// Returns whether the set changed.
bool insert(RangeSet& set, Range range) {
  const auto first = std::ranges::lower_bound(set, range.low, {}, &Range::high);
  if (first != set.end() && first->low <= range.low && first->high >= range.high) return false;
  auto last = first;
  while (last != set.end() && last->low <= range.high) ++last;
  if (first == last) {
    set.insert(first, range);
  } else {
    *first = {std::min(range.low, first->low), std::max(range.high, last[-1].high)};
    set.erase(first + 1, last);
  }
  return true;
}

/// The units taken in each section, as a segment tree over time. Merging keeps the sets short, so a query
/// costs about as much as there are holes, however many items it meets.
class Occupancy {
 public:
  Occupancy(const Problem& problem, int64_t patience, Budget& budget)
      : problem_(problem),
        patience_(patience),
        budget_(budget),
        leaves_(std::bit_ceil(static_cast<unsigned>(problem.sections))),
        throughout_(leaves_),
        somewhere_(2 * leaves_) {}

  void take(const Item& item, int64_t offset) {
    for (const Piece& piece : problem_.pieces_of(item)) {
      const Range range{offset + piece.low, offset + piece.high};
      for_each_node(piece, [&](unsigned node) {
        budget_.spend(kStepsPerInsertion);
        if (node < leaves_) insert(throughout_[node], range);
        while (node > 0 && insert(somewhere_[node], range)) node /= 2;
      });
    }
  }

  int64_t free_offset(const Item& item) {
    cursors_.clear();
    for (const Piece& piece : problem_.pieces_of(item)) add_cursors(piece);
    credit_ += patience_;
    const int64_t spent = budget_.spent();
    const int64_t offset = credit_ > 0 ? lowest_hole(item.alignment) : on_top(item.alignment);
    credit_ -= budget_.spent() - spent;
    return offset;
  }

 private:
  /// The ranges of one set that a piece has yet to pass on its way up.
  struct Cursor {
    const Range* next;
    const Range* end;
    Range window;
  };

  /// Visits the fewest nodes that make up the piece's sections.
  template <class Visit>
  void for_each_node(const Piece& piece, Visit visit) const {
    for (unsigned left = leaves_ + piece.span.first, right = leaves_ + piece.span.last; left < right;
         left /= 2, right /= 2) {
      if (left % 2 == 1) visit(left++);
      if (right % 2 == 1) visit(--right);
    }
  }

  void add_cursors(const Piece& piece) {
    const auto add = [&](const RangeSet& set) {
      if (!set.empty()) cursors_.push_back({set.data(), set.data() + set.size(), {piece.low, piece.high}});
    };
    for_each_node(piece, [&](unsigned node) { add(somewhere_[node]); });
    for (unsigned left = (leaves_ + piece.span.first) / 2, right = (leaves_ + piece.span.last - 1) / 2;
         left > 0; left /= 2, right /= 2) {
      add(throughout_[left]);
      if (right != left) add(throughout_[right]);
    }
  }

  int64_t lowest_hole(int64_t alignment) {
    int64_t offset = 0;
    for (int64_t previous = -1; previous != offset;) {
      previous = offset;
      budget_.spend(2 * std::ssize(cursors_));
      for (Cursor& cursor : cursors_) {
        const Range* next = cursor.next;
        for (; next != cursor.end && next->low < offset + cursor.window.high; ++next) {
          offset =
              std::max(offset, round_up(std::max<int64_t>(next->high - cursor.window.low, 0), alignment));
        }
        budget_.spend(2 * (next - std::exchange(cursor.next, next)));
      }
    }
    return offset;
  }

  int64_t on_top(int64_t alignment) const {
    int64_t offset = 0;
    for (const Cursor& cursor : cursors_) offset = std::max(offset, cursor.end[-1].high - cursor.window.low);
    return round_up(offset, alignment);
  }

  const Problem& problem_;
  const int64_t patience_;
  Budget& budget_;
  int64_t credit_ = 0;
  const unsigned leaves_;
  std::vector<RangeSet> throughout_;  // Taken by pieces that cover the node but not its parent.
  std::vector<RangeSet> somewhere_;   // Taken by pieces stored at the node or below it.
  std::vector<Cursor> cursors_;
};

}  // namespace

std::optional<Offsets> first_fit(const Problem& problem, const Order& order, int64_t patience,
                                 Budget& budget) {
  budget.spend(int64_t{kStepsPerItem} * problem.size());
  Occupancy occupancy(problem, patience, budget);
  Offsets offsets(problem.size());
  for (int i = 0; i < problem.size(); ++i) {
    const Item& item = problem.items[i];
    if (item.pinned()) occupancy.take(item, offsets[i] = item.pin);
  }
  for (const int i : order) {
    if (budget.exhausted()) return std::nullopt;
    const Item& item = problem.items[i];
    if (!item.pinned()) occupancy.take(item, offsets[i] = occupancy.free_offset(item));
  }
  return offsets;
}

std::optional<Offsets> turn_over(const Problem& problem, const Offsets& offsets, int64_t patience,
                                 Budget& budget) {
  const auto depth = [&](int i) { return -offsets[i] - problem.items[i].size; };
  return first_fit(problem, least_first(problem.size(), depth), patience, budget);
}

}  // namespace inlay::mem
