#pragma once

#include "search.h"

namespace inlay::plan {

/// `search_tilings` for the draft, continued to smaller sizes with variants of its program. In those, the
/// tensors that still have to be whole are made in ways that can be tiled, though they are slower. All times
/// are relative to the draft's.
std::vector<Tiling> search_variants(const Draft& draft, const GraphOptions& options, WeightCache& cache,
                                    double streamed_byte_nanoseconds = 0);

}  // namespace inlay::plan
