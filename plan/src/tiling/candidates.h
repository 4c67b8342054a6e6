#pragma once

#include "build_loops.h"
#include "cost_model.h"

namespace inlay::plan {

/// A loop that the search may choose.
struct Candidate {
  LoopChoice loop;
  Cost cost;
};

/// Loops that would lower the peak of live bytes within their ranges, sorted by their first steps. Ranges
/// with the highest peaks are tried first, until `effort` is used up. Timing one stage at one tile size
/// costs 1.
std::vector<Candidate> find_candidates(const TilingGraph& graph, int64_t& effort);

/// The same for one range, whatever its length and however slow its loops are.
std::vector<Candidate> find_candidates(const TilingGraph& graph, const LoopRange& range, int64_t& effort);

}  // namespace inlay::plan
