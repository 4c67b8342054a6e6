#pragma once

#include "loop.h"

namespace inlay::plan {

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
