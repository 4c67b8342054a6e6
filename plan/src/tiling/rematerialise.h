#pragma once

#include "tiling_graph.h"

namespace inlay::plan {

/// Variants of the graph that each rematerialise one large tensor which is alive during the steps [first,
/// end). The tensor is freed after its early readers, and computed again for its late readers from tensors
/// that are smaller or alive anyway.
std::vector<TilingGraph> find_rematerialisations(const TilingGraph& graph, size_t first, size_t end);

}  // namespace inlay::plan
