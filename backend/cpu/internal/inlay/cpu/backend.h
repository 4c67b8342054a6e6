#pragma once

#include "inlay/core/abilities.h"

namespace inlay::cpu {

/// The CPU's kernels, and what they can do.
const CpuBackend& backend();

/// Lets tests run the integer kernels of a CPU that has no instruction for dot products.
void allow_dot_instructions(bool allowed);

}  // namespace inlay::cpu
