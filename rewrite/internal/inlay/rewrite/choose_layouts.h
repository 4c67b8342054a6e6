#pragma once

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// Makes activations channels-last in the regions around convolutions and pools. Kernels take any strides,
/// so this is only a preference and never adds a step. What the caller passes and gets stays row-major.
Program choose_layouts(Program program);

}  // namespace inlay::rewrite
