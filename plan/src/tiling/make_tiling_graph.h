#pragma once

#include <set>

#include "tiling_graph.h"

namespace inlay::plan {

/// What sets a program that was rewritten for tiling apart from the default plan's. Only its loops may look
/// rows up in a large table, which they then hold as a whole.
struct Variant {
  /// The values that were copied for one reader.
  std::set<ValueId> copies;
  /// The products that may be tiled along their sums. Others are not, since a step has one axis in a group,
  /// and their sums would take the place of their rows.
  std::set<ValueId> sums;
};

TilingGraph make_tiling_graph(const Draft& draft, const GraphOptions& options, const Variant& variant);

}  // namespace inlay::plan
