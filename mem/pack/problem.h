#pragma once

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

/// A rectangle that an item fills: the sections [first, last) by the units [low, high) above its offset.
struct Piece {
  int first;
  int last;
  int64_t low;
  int64_t high;
};

/// A buffer that takes room, within the sections [first, last).
struct Item {
  int first = 0;
  int last = 0;
  int64_t size = 0;
  int64_t alignment = 1;
  int64_t pin = kNoOffset;
  int source = 0;  ///< Its index in what the problem was made from.
  int first_piece = 0;
  int piece_count = 0;

  int width() const { return last - first; }
  bool pinned() const { return pin != kNoOffset; }
  int64_t align(int64_t offset) const {
    return alignment == 1 ? offset : (offset + alignment - 1) / alignment * alignment;
  }
};

/// What the solvers work on. Time is cut into the fewest sections that keep every conflict, and bytes are
/// counted in the largest unit that loses no placement worth having.
struct Problem {
  std::vector<Item> items;
  std::vector<Piece> pieces;
  int sections = 0;
  int64_t unit = 1;

  int size() const { return static_cast<int>(items.size()); }
  std::span<const Piece> pieces_of(const Item& item) const {
    return {pieces.data() + item.first_piece, static_cast<size_t>(item.piece_count)};
  }
  /// The units in use in each section.
  std::vector<int64_t> loads() const;
  int64_t lower_bound() const;
  int64_t height(const Offsets& offsets) const;
};

/// The parts of a buffer that take room, in the order of time: its whole size between gaps, and its
/// windows within them.
std::vector<Gap> occupied_parts(const Buffer& buffer);

/// Leaves out the buffers that never take room.
Problem make_problem(std::span<const Buffer> buffers);

}  // namespace inlay::mem
