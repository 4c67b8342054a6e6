#pragma once

// The body of an outer loop, as a graph of its own in which the search can look for inner loops. Its steps
// are the outer loop's stages, and its sizes and times are those of one turn.

#include "loop_partition.h"

namespace inlay::plan {

/// Ranges that an outer loop could run: for each axis group, the longest in which no tile needs a halo or a
/// whole result of the loop.
std::vector<LoopRange> find_outer_ranges(const TilingGraph& graph, int64_t& effort);

/// The body at the smallest tile size. Its values keep their ids and their whole types. The loop's inputs and
/// whole results take no bytes in it, and a last step, which is no stage, reads those results.
TilingGraph make_body(const TilingGraph& graph, const LoopRange& range, const LoopPartition& partition);

/// The outer loop's stages for these steps of a body, in this order.
LoopPartition partition_body(const TilingGraph& body, std::vector<size_t> steps);

}  // namespace inlay::plan
