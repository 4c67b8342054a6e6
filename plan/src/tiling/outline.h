#pragma once

// Which of a stretch of steps can run in one loop.

#include "sketch.h"
#include "timing.h"

namespace inlay::plan {

/// The steps [first, end), cut along a track.
struct Stretch {
  size_t track = 0;
  size_t first = 0;
  size_t end = 0;

  auto operator<=>(const Stretch&) const = default;
};

struct Outline {
  /// The stretch's steps, each in order: those that the loop needs finished, those in it, and the rest. A
  /// view that is read both in the loop and after it is in both lists.
  std::vector<size_t> before;
  std::vector<size_t> inside;
  std::vector<size_t> after;
  /// One for each step inside.
  std::vector<Stage> stages;
};

Outline make_outline(const Sketch& sketch, const Stretch& stretch);

/// The whole results, each with a tensor of its type that the loop reads. The timing decides which are safe.
std::vector<Overwrite> find_overwrites(const Sketch& sketch, const Stretch& stretch, const Outline& outline);

}  // namespace inlay::plan
