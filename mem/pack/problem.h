#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "inlay/mem/pack.h"

namespace inlay::mem {

constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();
constexpr int64_t kNoOffset = -1;

/// An offset for each item of a problem.
using Offsets = std::vector<int64_t>;
/// Indices of items.
using Order = std::vector<int>;

inline int64_t round_up(int64_t value, int64_t step) {
  return step == 1 ? value : value + (step - value % step) % step;
}

/// The sections [first, last).
struct Span {
  int first = 0;
  int last = 0;

  int width() const { return last - first; }
  bool meets(Span other) const { return first < other.last && other.first < last; }
  bool contains(Span other) const { return first <= other.first && other.last <= last; }
  Span joined(Span other) const { return {std::min(first, other.first), std::max(last, other.last)}; }
  bool operator==(const Span&) const = default;
};

/// A rectangle that an item fills: its sections by the units [low, high) above the item's offset.
struct Piece {
  Span span;
  int64_t low = 0;
  int64_t high = 0;
};

/// A buffer that takes room. It has one piece, unless it has gaps.
struct Item {
  Span span;
  int64_t size = 0;
  int64_t alignment = 1;
  int64_t pin = kNoOffset;
  int64_t hint = kNoOffset;  ///< In bytes, as only the order of hints is used.
  int source = 0;            ///< Its index among the buffers or items that the problem was made from.
  int first_piece = 0;
  int piece_count = 0;

  bool pinned() const { return pin != kNoOffset; }
};

/// What the solvers work on. Time is cut into the fewest sections that keep every conflict, and bytes are
/// counted in the largest unit that loses no placement worth having.
struct Problem {
  /// By first section, and among those the widest first.
  std::vector<Item> items;
  std::vector<Piece> pieces;
  int sections = 0;
  int64_t unit = 1;
  /// Divides every alignment. The pieces are padded to it, since no other item could use that room.
  int64_t grain = 1;

  int size() const { return static_cast<int>(items.size()); }
  std::span<const Piece> pieces_of(const Item& item) const {
    return {pieces.data() + item.first_piece, static_cast<size_t>(item.piece_count)};
  }
  /// Whether the item is a single rectangle that starts at its offset and has its size.
  bool is_solid(const Item& item) const;
  /// Whether the item is solid, and free to lie at any multiple of the grain.
  bool is_plain(const Item& item) const {
    return is_solid(item) && !item.pinned() && item.alignment == grain;
  }
  bool all_solid() const;
  bool all_plain() const;

  /// Two pieces that would overlap with the items `a` and `b` at these offsets, if there are any.
  std::optional<std::pair<Piece, Piece>> collision(int a, int64_t a_offset, int b, int64_t b_offset) const;
  /// The units in use in each section.
  std::vector<int64_t> loads() const;
  int64_t lower_bound() const;
  int64_t height(const Offsets& offsets) const;
};

/// During [lower, upper), the bytes [low, high) above a buffer's offset take room.
struct Stretch {
  int64_t lower;
  int64_t upper;
  int64_t low;
  int64_t high;
};

/// Where a buffer takes room, in the order of time: all of it between gaps, and its windows within them.
std::vector<Stretch> stretches_of(const Buffer& buffer);

class ProblemBuilder {
 public:
  /// Fills in where `item` lies in time. There must be a stretch.
  void add(Item item, std::span<const Stretch> stretches);
  /// Adds the item `index` of another problem, with that index as its source.
  void add(const Problem& whole, int index);
  Problem finish() &&;

 private:
  /// The start or the end of a piece.
  struct Edge {
    int64_t time;
    bool starts;
    int piece;
  };

  void cut_into_sections();

  Problem problem_;
  std::vector<Edge> edges_;
};

/// Leaves out the buffers that never take room.
Problem make_problem(std::span<const Buffer> buffers);

}  // namespace inlay::mem
