#pragma once

// What the steps of a plan ask of its weights, and what each weight costs.

#include <vector>

#include "inlay/exec/plan.h"

namespace inlay::exec {

struct WeightCosts {
  /// Of its elements, and of the memory that it takes if it is resident.
  size_t element_bytes = 0;
  size_t resident_bytes = 0;
  /// What a thread needs while it reads the weight, to make it resident and to stream it.
  size_t loading_bytes = 0;
  size_t streaming_bytes = 0;
  bool can_stream = false;
  /// Whether it is packed from its file as it streams.
  bool needs_staging = false;
  /// The estimated time of reading a byte, and of beginning a transfer.
  double byte_nanoseconds = 0;
  double transfer_nanoseconds = 0;
  /// Larger parts would leave the caches before they are used.
  size_t largest_part = 4 << 20;
};

/// One input of a step that is a weight.
struct WeightRead {
  size_t step = 0;
  size_t input = 0;
  ChunkId chunk = 0;
  /// How it can be read if it does not come whole. `kWhole` if in no other way.
  Access access = Access::kWhole;
  /// Of the whole, and of the least part: a slice, a row of a split, or a row of a table.
  size_t bytes = 0;
  size_t unit_bytes = 0;
  /// How many rows a split has, how many rows are looked up, or how often a loop's stage is called.
  int64_t count = 1;
  uint8_t split = 0;
  uint8_t axis = 0;
  /// What the kernel reads again for each part.
  double reread_bytes = 0;
};

struct WeightUse {
  /// By chunk.
  std::vector<WeightCosts> costs;
  /// Of the weights that can stream, by step.
  std::vector<WeightRead> reads;
};

/// With `as_saved` the costs are those in a saved plan.
WeightUse find_weight_use(const Plan& plan, bool as_saved, const CpuBackend& cpu);

/// The axis along which the operator picks whole rows of its first input, if it does.
std::optional<size_t> lookup_axis(const Operator& op);

}  // namespace inlay::exec
