#include "tiling_graph.h"

#include <algorithm>

#include "axis_groups.h"

namespace inlay::plan {

using TileAxis = TilingGraph::TileAxis;

void TilingGraph::update() {
  for (Tensor& tensor : tensors) tensor.readers.clear();
  for (size_t step = 0; step < operations.size(); ++step) {
    for (const ValueId id : reads(step)) tensors[id].readers.push_back(step);
    for (const ValueId id : program.nodes[step].outputs) tensors[id].producer = step;
  }
  memory.follow_views();
  uses = mem::find_chunk_uses(memory);
  live = mem::count_live_bytes(memory, uses);
  find_axis_groups(*this);
}

const TileAxis* TilingGraph::axis_in(size_t step, size_t group) const {
  const auto tiled = std::ranges::find(operations[step].tile_axes, group, &TileAxis::group);
  return tiled == operations[step].tile_axes.end() ? nullptr : &*tiled;
}

bool TilingGraph::reads_by_tile(size_t step, ValueId id, size_t group) const {
  const TileAxis* const tiled = axis_in(step, group);
  const TileAxis* const produced =
      tensors[id].producer == kNone ? nullptr : axis_in(tensors[id].producer, group);
  // A kernel may pack a constant before the run, and then never reads the tiles of its producer.
  if (!tiled || !produced || program.values[id].type.constant) return false;
  const Node& node = program.nodes[step];
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (node.inputs[input] != id || node.op->input_use(input) != InputUse::kDeviceValue) continue;
    const std::optional<InputWindow>& window = tiled->split.windows[input];
    if (!window || !is_along(*produced, *window) ||
        produced->unit * window->divisor != tiled->unit * window->step)
      return false;
  }
  return true;
}

}  // namespace inlay::plan
