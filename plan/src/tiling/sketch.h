#pragma once

// A program in its order, with the numbers that the search asks for again and again.

#include <limits>

#include "inlay/plan/options.h"
#include "inlay/plan/plan.h"

namespace inlay::plan {

struct Sketch {
  static constexpr size_t kNone = std::numeric_limits<size_t>::max();

  /// One of a step's splits.
  struct Cut {
    Split split;
    int64_t extent = 0;
    int64_t alignment = 1;
    /// The elements that lie side by side in memory for each row.
    int64_t run_length = 1;
    /// A track is all the cuts that windows connect, at most one for each step. Their units of rows match.
    size_t track = kNone;
    int64_t unit = 1;
  };

  struct Step {
    std::vector<Cut> cuts;
    std::vector<ValueId> reads;
    Forwarding forwarding;
    /// Whether it is a view that strides can express.
    bool is_view = false;
    bool has_side_effects = false;
    bool writes_any_strides = false;
    size_t scratch_bytes = 0;
    double flops = 0;
    double moved_bytes = 0;
  };

  /// Sizes are upper bounds.
  struct Tensor {
    size_t bytes = 0;
    /// What it takes of an arena, if it is whole: nothing for a view.
    size_t arena_bytes = 0;
    bool is_kept = false;

    size_t maker = kNone;
    std::vector<size_t> readers;
    /// The tensor that it views, or itself, and the last step that reads that or any view of it.
    ValueId root = 0;
    size_t last_use = 0;
  };

  Program program;
  /// By node and by value.
  std::vector<Step> steps;
  std::vector<Tensor> tensors;
  int threads = 1;
  /// How many of the steps repeat another.
  size_t recomputed = 0;

  // These follow from the above, as do the tensors' links and the cuts' tracks.

  /// The arena's bytes that are alive between two steps, by the later one, and during each step.
  std::vector<size_t> held_before;
  std::vector<size_t> held_during;
  /// The steps of each track, in order.
  std::vector<std::vector<size_t>> tracks;

  const Cut* cut_on(size_t step, size_t track) const;
  /// Whether the step can read the tensor while its maker is still at work, with both cut along the track.
  bool streams(size_t step, ValueId id, size_t track) const;

  /// Works out what follows, after a change to the steps.
  void update();
};

Sketch make_sketch(const Plan& plan, const GraphOptions& options, const Backend& cpu);

}  // namespace inlay::plan
