#pragma once

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// Where an output is a fixed slice of what an `if` gives, has each branch take the slice, so that
/// `narrow_to_slices` finds it there. It runs before folding, which infers the new shapes.
Program slice_in_branches(Program program);

}  // namespace inlay::rewrite
