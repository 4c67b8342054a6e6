#pragma once

#include "inlay/core/operator.h"

namespace inlay::plan {

/// The axes along which a view can be tiled. For a reshape, an output tile and its input tile have exactly
/// the same elements.
std::vector<Split> splits_of(const View& view, const Dims& input, const Dims& output);

}  // namespace inlay::plan
