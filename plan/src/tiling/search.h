#pragma once

#include <memory>

#include "candidates.h"

namespace inlay::plan {

/// A way to run a program in less memory: some loops, and some rematerialised tensors.
struct Tiling {
  /// The program, including the steps that rematerialise tensors.
  std::shared_ptr<const TilingGraph> graph;
  std::vector<LoopChoice> loops;
  /// Both are estimates. The time is a multiple of the untiled program's.
  size_t bytes = 0;
  double relative_time = 1;
  double rereading_time = 0;
};

/// The search gives up at this relative time.
inline constexpr double kSlowestTiling = 4;

/// Tilings from the largest and fastest to the smallest and slowest. The list does not depend on a budget, so
/// a size that one search reports can be met by the next.
std::vector<Tiling> search_tilings(TilingGraph graph, double byte_nanoseconds = 0);

}  // namespace inlay::plan
