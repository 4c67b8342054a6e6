#pragma once

#include "inlay/core/kernel.h"

namespace inlay::cpu {

/// The CPU's kernels.
const Backend& backend();

}  // namespace inlay::cpu
