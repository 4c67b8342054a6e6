#pragma once

#include "brancher.h"
#include "capacity_search.h"

namespace inlay::mem {

/// A depth-first search over the placements in which nothing can drop any further. From a dead end it jumps
/// back to the latest move that touched the sections at fault, past whatever it did elsewhere in time.
///
/// It is exact if every item is solid. An item with gaps can hang on something that is placed after it, which
/// this search never tries, so there it finds placements but proves nothing.
class SkylineSearch final : public CapacitySearch {
 public:
  SkylineSearch(const Problem& problem, uint64_t seed);
  SkylineSearch(const SkylineSearch&) = delete;
  SkylineSearch& operator=(const SkylineSearch&) = delete;

  /// Starts over with new preferences. Run times are heavy-tailed, so most tries are given few moves, and
  /// every so often one is given twice as many as any before it.
  void restart(int64_t capacity) override;
  Outcome resume(Budget& budget, int64_t pause_at) override;
  const Offsets& offsets() const override { return skyline_.offsets(); }

 private:
  static constexpr int kNoComponent = -1;

  /// A run of sections that can be completed apart from the others; a node in a list of those still to do.
  struct Component {
    Span span;
    int hardest;
    int next;
  };

  struct Frame {
    enum Kind { kPlaced, kForced, kBanned, kRaised } kind;
    int box;
    Span touched;
    Span cause;  // The sections whose state forced a ban or a raise.
    size_t skyline_mark;
    int component;
    size_t component_count;
  };

  std::optional<DeadEnd> advance();
  void push_frame(Frame::Kind kind, int box, Span touched, Span cause);
  /// Returns whether an alternative was left.
  bool jump_back(Span cause);
  void split_component(Span changed);

  const Problem& problem_;
  const bool exact_;
  const int64_t lower_bound_;
  Skyline skyline_;
  Brancher brancher_;
  Random random_;

  uint64_t tries_ = 0;
  bool hopeless_ = false;
  int64_t moves_left_ = 0;
  std::vector<Frame> frames_;
  std::vector<Component> components_;
  int component_ = kNoComponent;
  int focus_ = 0;
  int64_t steps_ = 0;
};

}  // namespace inlay::mem
