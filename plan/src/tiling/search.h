#pragma once

#include "candidates.h"

namespace inlay::plan {

/// The search gives up at this relative time. For a batch, that is relative to running its samples one by
/// one.
inline constexpr double kSlowestTiling = 4;

/// Tilings from the largest and fastest to the smallest and slowest. The list does not depend on a budget, so
/// a size that one search reports can be met by the next. If weights may stream, the time to read a byte
/// of them steers loops away from large ones; it is not part of a tiling's `relative_time`.
std::vector<Tiling> search_tilings(TilingGraph graph, double streamed_byte_nanoseconds = 0);

/// Only those of plain loops, which takes a small part of the time.
std::vector<Tiling> search_flat_tilings(TilingGraph graph, double streamed_byte_nanoseconds);

}  // namespace inlay::plan
