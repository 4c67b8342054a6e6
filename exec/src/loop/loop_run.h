#pragma once

#include <memory>
#include <vector>

#include "inlay/exec/loop.h"

namespace inlay::exec {

/// What running a stage takes besides its description.
struct PreparedStage {
  /// One for each of the stage's packed tiles, or just one. None for a view, or if an inner loop has them.
  std::vector<std::unique_ptr<Kernel>> kernels;
  std::unique_ptr<Kernel> accumulate;
  std::optional<View> view;
  Dim rows;
  /// For a line buffer: the whole result's shape with the buffer's strides, and the product of the extents
  /// that lie further out in memory than the tiled axis.
  Region line_buffer;
  Dim outer_positions;
  /// Whether the result's bytes are in the scratch.
  bool is_in_scratch = false;
};

struct PreparedLoop {
  std::vector<PreparedStage> stages;
  /// The stages of each inner loop.
  std::vector<std::vector<PreparedStage>> inner_loops;
  std::unique_ptr<Kernel> copy;
};

/// Takes all of a loop's turns. It allocates nothing, and keeps no state but in the scratch.
void run_loop(const Loop& loop, const PreparedLoop& prepared, const KernelContext& context);

}  // namespace inlay::exec
