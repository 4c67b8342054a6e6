#pragma once

#include "inlay/core/kernel.h"

namespace inlay::cpu {

/// The CPU's kernels.
const Backend& backend();

/// How many cores this process may use.
int available_threads();

}  // namespace inlay::cpu
