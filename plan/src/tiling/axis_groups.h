#pragma once

#include "tiling_graph.h"

namespace inlay::plan {

/// Whether the window slides along the very axis on which its input's producer is tiled.
inline bool is_along(const TilingGraph::TileAxis& producer, const InputWindow& window) {
  const size_t* const axis = std::get_if<size_t>(&producer.split.along);
  return axis && *axis == window.axis;
}

/// Sets `axis_groups`, and each tile axis's group and unit. The tensors must have their producers and
/// readers.
void find_axis_groups(TilingGraph& graph);

}  // namespace inlay::plan
