#pragma once

#include "inlay/core/abilities.h"

namespace inlay::cpu {

/// The CPU's kernels, and what they can do.
const CpuBackend& backend();

}  // namespace inlay::cpu
