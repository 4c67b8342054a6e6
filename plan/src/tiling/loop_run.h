#pragma once

#include <algorithm>

#include "loop.h"

namespace inlay::plan {

/// [begin, end).
struct Rows {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t count() const { return end - begin; }
  /// Those that exist.
  Rows within(int64_t extent) const {
    return {std::clamp<int64_t>(begin, 0, extent), std::clamp<int64_t>(std::max(begin, end), 0, extent)};
  }
  /// Those that they need of an input.
  Rows through(const InputWindow& window) const {
    return {first_needed(window, begin), end_needed(window, end)};
  }
};

struct LoopKernels {
  /// The kernel for the pieces from this row on.
  struct FromRow {
    int64_t row = 0;
    std::unique_ptr<Kernel> kernel;
  };

  std::vector<std::vector<FromRow>> by_stage;
  std::unique_ptr<Kernel> copy;
};

/// Takes all of a loop's turns. It allocates nothing, and keeps no state but in the scratch.
void run_loop(const Loop& loop, const LoopKernels& kernels, const KernelContext& context);

}  // namespace inlay::plan
