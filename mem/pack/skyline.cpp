#include "skyline.h"

#include <numeric>
#include <utility>

namespace inlay::mem {

Skyline::Skyline(const Problem& problem)
    : problem_(problem), starting_before_(problem.sections + 1), load_changes_(problem.sections + 1) {
  for (int i = 0; i < problem.size(); ++i) {
    const Item& item = problem.items[i];
    for (const Piece& piece : problem.pieces_of(item)) {
      boxes_.push_back(
          {piece.span, piece.high - piece.low, piece.low, i, problem.is_solid(item), problem.is_plain(item)});
      ++starting_before_[piece.span.first + 1];
    }
  }
  std::ranges::stable_sort(boxes_, {}, [](const Box& box) { return box.span.first; });
  std::partial_sum(starting_before_.begin(), starting_before_.end(), starting_before_.begin());
}

void Skyline::reset(int64_t capacity) {
  capacity_ = capacity;
  ceiling_ = round_up(capacity, problem_.grain);
  floor_.assign(problem_.sections, 0);
  unplaced_load_ = problem_.loads();
  joining_.assign(problem_.sections + 1, 0);
  for (const Box& box : boxes_) {
    ++joining_[box.span.first + 1];
    --joining_[box.span.last];
  }
  std::partial_sum(joining_.begin(), joining_.end(), joining_.begin());
  unplaced_.assign(boxes_.size() / 64 + 1, ~uint64_t{0});
  banned_at_.assign(boxes_.size(), kNoOffset);
  offsets_.clear();
  obstacles_.clear();
  for (const Item& item : problem_.items) {
    if (item.pinned()) obstacles_.push_back(static_cast<int>(offsets_.size()));
    offsets_.push_back(item.pin);
  }
  trail_.clear();
  steps_ += 10 * std::ssize(boxes_);
}

int64_t Skyline::lowest_level(int index, int64_t level) {
  const Box& box = boxes_[index];
  if (is_pinned(index)) return offsets_[box.item] + box.low;
  const Item& item = problem_.items[box.item];
  int64_t offset = std::max<int64_t>(level - box.low, 0);
  if (!box.solid) {
    for (const Piece& piece : problem_.pieces_of(item)) {
      for (int s = piece.span.first; s < piece.span.last; ++s)
        offset = std::max(offset, floor_[s] - piece.low);
    }
    steps_ += item.span.width();
  }
  return round_up(offset, item.alignment) + box.low;
}

std::optional<DeadEnd> Skyline::place(int index) {
  const Box& box = boxes_[index];
  const int64_t level = floor_[box.span.first];
  if (!is_pinned(index)) {
    const Item& item = problem_.items[box.item];
    const int64_t offset = level - box.low;
    if (offset > capacity_ - item.size || meets_pin(box.item, offset))
      return DeadEnd{item.span, std::nullopt};
    pin(box.item, offset);
  }
  move_box(index, 1);
  trail_.push_back({Change::kPlaced, index, {}, 0});
  if (box.plain && allows_swaps()) {
    // A box of the same span that failed here would fail on top of this one too, as the two could swap.
    for_each_unplaced({box.span.first, box.span.first + 1}, box.span.last, [&](int other) {
      if (boxes_[other].span == box.span && boxes_[other].plain && is_banned(other, level)) {
        set_ban(other, level + box.size);
      }
    });
  }
  return check_basins_beside(box.span);
}

void Skyline::ban(int index) {
  const Box& box = boxes_[index];
  const Item& item = problem_.items[box.item];
  const auto is_twin = [&](int other) {
    const Item& other_item = problem_.items[boxes_[other].item];
    return box.solid && boxes_[other].solid && other_item.span == item.span && other_item.size == item.size &&
           other_item.alignment == item.alignment && !other_item.pinned();
  };
  for_each_unplaced({box.span.first, box.span.first + 1}, box.span.last, [&](int other) {
    if (other == index || is_twin(other)) set_ban(other, floor_[box.span.first]);
  });
}

void Skyline::raise(Span valley, int64_t level) {
  const int64_t previous = floor_[valley.first];
  // No box can rest on lost room, so a banned box stays banned. An item with gaps may find support elsewhere.
  for_each_unplaced(valley, valley.last, [&](int index) {
    if (boxes_[index].solid && is_banned(index, previous)) set_ban(index, level);
  });
  std::fill_n(floor_.begin() + valley.first, valley.width(), level);
  trail_.push_back({Change::kRaised, 0, valley, previous});
  steps_ += valley.width();
}

void Skyline::undo_to(size_t mark) {
  for (; trail_.size() > mark; trail_.pop_back()) {
    const Change& change = trail_.back();
    switch (change.kind) {
      case Change::kPlaced: move_box(change.index, -1); break;
      case Change::kRaised:
        std::fill_n(floor_.begin() + change.span.first, change.span.width(), change.previous);
        break;
      case Change::kBanned: banned_at_[change.index] = change.previous; break;
      case Change::kPinned:
        offsets_[change.index] = kNoOffset;
        if (problem_.items[change.index].piece_count > 1) obstacles_.pop_back();
        break;
    }
  }
}

int64_t Skyline::take_steps() { return std::exchange(steps_, 0); }

/// Moves a box from the unplaced onto the floor (direction 1), or back (-1).
void Skyline::move_box(int index, int direction) {
  const Span span = boxes_[index].span;
  const int64_t size = direction * boxes_[index].size;
  for (int s = span.first; s < span.last; ++s) {
    floor_[s] += size;
    unplaced_load_[s] -= size;
  }
  for (int s = span.first + 1; s < span.last; ++s) joining_[s] -= direction;
  unplaced_[index / 64] ^= uint64_t{1} << (index % 64);
  steps_ += span.width();
}

void Skyline::set_ban(int index, int64_t level) {
  trail_.push_back({Change::kBanned, index, {}, std::exchange(banned_at_[index], level)});
}

void Skyline::pin(int item, int64_t offset) {
  offsets_[item] = offset;
  if (problem_.items[item].piece_count > 1) obstacles_.push_back(item);
  trail_.push_back({Change::kPinned, item, {}, 0});
}

bool Skyline::meets_pin(int item, int64_t offset) {
  steps_ += std::ssize(obstacles_);
  return std::ranges::any_of(obstacles_, [&](int obstacle) {
    return problem_.collision(item, offset, obstacle, offsets_[obstacle]).has_value();
  });
}

/// A basin is a run of sections that all lie lower than both of its walls. A box that was just placed is a
/// wall for one basin at each new height that the floor reaches on the way out from it.
std::optional<DeadEnd> Skyline::check_basins_beside(Span span) {
  const int64_t top = floor_[span.first];
  if (is_joined(span.first)) {
    int64_t highest = floor_[span.first - 1];
    for (int s = span.first - 1; highest < top && is_joined(s); --s, ++steps_) {
      if (floor_[s - 1] <= highest) continue;
      if (const auto dead_end = check_basin({s, span.first})) return dead_end;
      highest = floor_[s - 1];
    }
  }
  if (is_joined(span.last)) {
    int64_t highest = floor_[span.last];
    for (int s = span.last + 1; highest < top && is_joined(s); ++s, ++steps_) {
      if (floor_[s] <= highest) continue;
      if (const auto dead_end = check_basin({span.last, s})) return dead_end;
      highest = floor_[s];
    }
  }
  return std::nullopt;
}

/// Whatever reaches over a wall has to fit above the lower wall.
std::optional<DeadEnd> Skyline::check_basin(Span basin) {
  std::fill_n(load_changes_.begin() + basin.first, basin.width() + 1, 0);
  for_each_unplaced(basin, basin.last, [&](int index) {
    load_changes_[boxes_[index].span.first] += boxes_[index].size;
    load_changes_[boxes_[index].span.last] -= boxes_[index].size;
  });
  steps_ += basin.width();
  const int64_t room = ceiling_ - std::min(floor_[basin.first - 1], floor_[basin.last]);
  int64_t within = 0;
  for (int s = basin.first; s < basin.last; ++s) {
    within += load_changes_[s];
    if (unplaced_load_[s] - within > room) return DeadEnd{{basin.first - 1, basin.last + 1}, s};
  }
  return std::nullopt;
}

}  // namespace inlay::mem
