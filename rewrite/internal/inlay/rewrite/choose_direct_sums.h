#pragma once

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// Has convolutions summed directly where the noise of Winograd's method would show: where their result is
/// compared, rounded or made an integer before another product reads it. A sum that is exactly 0 would
/// otherwise pass `> 0` half of the time. With `everywhere`, all of them are.
/// It runs before folding, which computes convolutions of constants.
Program choose_direct_sums(Program program, bool everywhere);

}  // namespace inlay::rewrite
