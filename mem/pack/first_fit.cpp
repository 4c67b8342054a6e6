#include "first_fit.h"

#include <algorithm>
#include <bit>

namespace inlay::mem {
namespace {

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
  explicit Occupancy(const Problem& problem)
      : problem_(problem),
        leaves_(std::bit_ceil(static_cast<unsigned>(problem.sections))),
        throughout_(leaves_),
        somewhere_(2 * leaves_) {}

  void take(const Item& item, int64_t offset) {
    for (const Piece& piece : problem_.pieces_of(item)) {
      const Range range{offset + piece.low, offset + piece.high};
      for_each_node(piece, [&](unsigned node) {
        if (node < leaves_) insert(throughout_[node], range);
        while (node > 0 && insert(somewhere_[node], range)) node /= 2;
      });
    }
  }

  int64_t lowest_free(const Item& item) {
    cursors_.clear();
    for (const Piece& piece : problem_.pieces_of(item)) add_cursors(piece);
    int64_t offset = 0;
    for (int64_t previous = -1; previous != offset;) {
      previous = offset;
      for (Cursor& cursor : cursors_) {
        for (; cursor.next != cursor.end && cursor.next->low < offset + cursor.window.high; ++cursor.next) {
          if (cursor.next->high > offset + cursor.window.low) {
            offset = item.align(cursor.next->high - cursor.window.low);
          }
        }
      }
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

  /// Visits the fewest nodes that make up the piece's sections.
  template <class Visit>
  void for_each_node(const Piece& piece, Visit visit) const {
    for (unsigned left = leaves_ + piece.first, right = leaves_ + piece.last; left < right;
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
    for (unsigned left = (leaves_ + piece.first) / 2, right = (leaves_ + piece.last - 1) / 2; left > 0;
         left /= 2, right /= 2) {
      add(throughout_[left]);
      if (right != left) add(throughout_[right]);
    }
  }

  const Problem& problem_;
  const unsigned leaves_;
  std::vector<RangeSet> throughout_;  // Taken by pieces that cover the node but not its parent.
  std::vector<RangeSet> somewhere_;   // Taken by pieces stored at the node or below it.
  std::vector<Cursor> cursors_;
};

}  // namespace

Offsets first_fit(const Problem& problem, const Order& order) {
  Occupancy occupancy(problem);
  Offsets offsets(problem.size());
  for (int i = 0; i < problem.size(); ++i) {
    const Item& item = problem.items[i];
    if (item.pinned()) occupancy.take(item, offsets[i] = item.pin);
  }
  for (const int i : order) {
    const Item& item = problem.items[i];
    if (!item.pinned()) occupancy.take(item, offsets[i] = occupancy.lowest_free(item));
  }
  return offsets;
}

}  // namespace inlay::mem
