#pragma once

#include <bit>
#include <optional>

#include "problem.h"

namespace inlay::mem {

/// One rectangle of an item, as the exact search sees it. Placing one box of an item pins the item's other
/// boxes.
struct Box {
  Span span;
  int64_t size;
  int64_t low;  ///< The height of the box's bottom above the item's offset.
  int item;
  bool solid;  ///< See `Problem::is_solid`.
  bool plain;  ///< See `Problem::is_plain`.
};

/// Why a partial placement cannot be completed.
struct DeadEnd {
  Span cause;                  ///< The state of these sections alone proves the dead end.
  std::optional<int> section;  ///< Where room ran short, if that is the reason.
};

/// A partial placement that grows from the bottom up, and can be taken back. In each section, all that is
/// still unplaced will lie at or above the floor.
///
///     offset |####        ##     A valley is a level run of the floor with no lower neighbour.
///            |####  valley####   Either a box that lies within it is placed on it, or it is
///            |#######.....####   raised to its rim and the room in between is lost.
///            +---------------- section
class Skyline {
 public:
  explicit Skyline(const Problem& problem);

  /// Starts over, with nothing placed.
  void reset(int64_t capacity);

  const Box& box(int index) const { return boxes_[index]; }
  int64_t floor(int section) const { return floor_[section]; }
  /// How much room a section may still lose.
  int64_t slack(int section) const { return ceiling_ - floor_[section] - unplaced_load_[section]; }
  bool is_done(int section) const { return unplaced_load_[section] == 0; }
  /// Whether an unplaced box joins this section to the one before it.
  bool is_joined(int section) const { return joining_[section] > 0; }
  bool is_pinned(int index) const { return offsets_[boxes_[index].item] != kNoOffset; }
  bool is_banned(int index, int64_t level) const { return banned_at_[index] == level; }
  /// Whether plain boxes may trade places. If the capacity ends within a grain, the top box matters.
  bool allows_swaps() const { return ceiling_ == capacity_; }
  /// Complete once every box is placed.
  const Offsets& offsets() const { return offsets_; }

  /// The lowest level from `level` up where the box's pin, alignment and other boxes allow its bottom.
  int64_t lowest_level(int index, int64_t level);

  /// Visits the unplaced boxes that start in the sections `starts` and end by the section `last`.
  template <class Visit>
  void for_each_unplaced(Span starts, int last, Visit visit) {
    const int end = starting_before_[starts.last];
    for (int index = starting_before_[starts.first]; index < end; index = (index | 63) + 1, ++steps_) {
      for (uint64_t bits = unplaced_[index / 64] >> (index % 64); bits != 0; bits &= bits - 1) {
        const int found = index + std::countr_zero(bits);
        if (found >= end) return;
        steps_ += kStepsPerBox;
        if (boxes_[found].span.last <= last) visit(found);
      }
    }
  }

  /// Puts a box on the level floor under it. Returns a dead end if a quick check finds one.
  std::optional<DeadEnd> place(int index);
  /// Rules out that the box lies on the floor as it is now: it must rest on a box not yet placed.
  void ban(int index);
  void raise(Span valley, int64_t level);

  size_t mark() const { return trail_.size(); }
  void undo_to(size_t mark);

  /// The steps taken since the last call.
  int64_t take_steps();

 private:
  static constexpr int kStepsPerBox = 3;

  struct Change {
    enum Kind { kPlaced, kRaised, kBanned, kPinned } kind;
    int index;  // Of a box, or for kPinned of an item.
    Span span;
    int64_t previous;
  };

  void move_box(int index, int direction);
  void set_ban(int index, int64_t level);
  void pin(int item, int64_t offset);
  bool meets_pin(int item, int64_t offset);
  std::optional<DeadEnd> check_basins_beside(Span span);
  std::optional<DeadEnd> check_basin(Span basin);

  const Problem& problem_;
  std::vector<Box> boxes_;  // By first section.
  std::vector<int> starting_before_;

  int64_t capacity_ = 0;
  int64_t ceiling_ = 0;  // The capacity with room for padding.
  std::vector<int64_t> floor_;
  std::vector<int64_t> unplaced_load_;
  std::vector<int> joining_;
  std::vector<uint64_t> unplaced_;  // A bit for each box.
  std::vector<int64_t> banned_at_;
  Offsets offsets_;
  std::vector<int> obstacles_;  // The items that may lie above the floor with their offsets fixed.
  std::vector<Change> trail_;

  std::vector<int64_t> load_changes_;
  int64_t steps_ = 0;
};

}  // namespace inlay::mem
