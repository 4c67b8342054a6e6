#pragma once

// Live bytes for a program that is still to be changed, as by tiling. A plan's parts and overwrites would not
// survive the change, so this model forgets them, and assumes that every offer to share bytes is granted.

#include "inlay/mem/live_model.h"

namespace inlay::mem {

struct RelaxedModel {
  /// Only views share a chunk. Sizes are not padded.
  LiveModel model;
  /// By value: the most bytes that its elements have, also for a view or a value outside the arenas. It is 0
  /// for a value that is dynamic, unused or without a bound.
  std::vector<size_t> tensor_bytes;
  /// By value: where it lies in its chunk. Meaningless for a value that is dynamic or unused.
  std::vector<Region> regions;
};

/// Of `planned`, it uses only each value's storage class and whether the value is kept.
RelaxedModel relax(const Program& program, const StorageMap& planned, BoundMethod bound_method);

}  // namespace inlay::mem
