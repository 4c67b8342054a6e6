#pragma once

#include <set>

#include "tiling_graph.h"

namespace inlay::plan {

/// What sets a program that was rewritten for tiling apart from the default plan's. Only its loops may cut a
/// product along the sum, or look rows up in a large table: both cost more than the estimates show, in the
/// weights that they slice or hold.
struct Variant {
  /// The values that were copied for one reader.
  std::set<ValueId> copies;
};

TilingGraph make_tiling_graph(const Draft& draft, const GraphOptions& options, const Variant& variant);

}  // namespace inlay::plan
