#pragma once

#include "inlay/core/encoding.h"
#include "inlay/core/kernel.h"
#include "inlay/core/program.h"

namespace inlay::rewrite {

/// Rounds the large float weights of products, and the tables that gathers take rows of, to `codes`: float16,
/// int8 or int4. Other readers of such a constant keep the original.
/// Needs folded constants. It comes before the passes that cut weights into parts, so that the rounding does
/// not depend on those. Leaves the replaced constants to be pruned.
Program encode_weights(Program program, CodeType codes, WeightCache& cache);

}  // namespace inlay::rewrite
