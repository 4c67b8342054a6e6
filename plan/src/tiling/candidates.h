#pragma once

#include "build_loops.h"
#include "estimate.h"

namespace inlay::plan {

struct Candidate {
  LoopChoice loop;
  Cost cost;
};

/// Loops that would lower the bytes alive during their stretches, in the order of their first steps. It
/// starts at the peak, and stops when `effort` is used up; a unit of that is one stage at one pace.
std::vector<Candidate> find_candidates(const Sketch& sketch, int64_t& effort);

}  // namespace inlay::plan
