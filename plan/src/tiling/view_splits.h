#pragma once

#include "inlay/core/operator.h"

namespace inlay::plan {

/// The splits that follow from a view. Those of a reshape map each piece to just the same elements.
std::vector<Split> splits_of(const View& view, const Dims& input, const Dims& output);

}  // namespace inlay::plan
