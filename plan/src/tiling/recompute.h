#pragma once

#include "sketch.h"

namespace inlay::plan {

/// Sketches in each of which one large tensor, alive during the steps [first, end), is dropped after its
/// early readers and made again for its late ones, from tensors that are smaller or alive anyway.
std::vector<Sketch> find_recomputations(const Sketch& sketch, size_t first, size_t end);

}  // namespace inlay::plan
