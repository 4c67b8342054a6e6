#pragma once

// What a plan takes whichever of its weights stay.

#include "inlay/exec/plan.h"

namespace inlay::exec {

struct FixedBytes {
  /// The schedule, its kernels and frame, and a summary of it.
  size_t tables = 0;
  size_t stacks = 0;
  /// Inputs and outputs, and the caller's shared tensors, as far as they have bounds.
  size_t inputs = 0;
  size_t outputs = 0;
  size_t shared = 0;
  size_t state = 0;
  /// The peak of the tensors outside the arenas that have a bound.
  size_t dynamic = 0;
  bool is_bounded = true;
};

/// With a valid `device`, only what lies in its memory.
FixedBytes count_fixed_bytes(const Plan& plan, int threads, CompNode device);

}  // namespace inlay::exec
