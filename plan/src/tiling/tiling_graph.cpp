#include "tiling_graph.h"

#include <algorithm>

#include "axis_groups.h"

namespace inlay::plan {

using TileAxis = TilingGraph::TileAxis;

void TilingGraph::update() {
  charge.set(footprint(program));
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
  if (!tiled || !produced) return false;
  const Node& node = program.nodes[step];
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (node.inputs[input] != id || node.op->input_use(input) != InputUse::kDeviceValue) continue;
    const std::optional<InputWindow>& window = tiled->split.windows[input];
    if (!window || !is_along(*produced, *window) ||
        produced->unit * window->divisor != tiled->unit * window->step)
      return false;
    // A kernel that packs a constant before the run never reads the tiles of its producer.
    if (program.values[id].type.constant &&
        program.abilities(node).packing(
            {node.op, program.types_of(node.inputs), program.types_of(node.outputs)}, input))
      return false;
  }
  return true;
}

bool TilingGraph::is_whole_result(ValueId id) const {
  return !tensors[id].readers.empty() && tensors[id].readers.back() + 1 == operations.size();
}

bool TilingGraph::may_lie_over(size_t step, ValueId id) const {
  if (tensors[id].producer == kNone || is_view(step)) return false;
  const ValueId result = program.nodes[step].outputs[0];
  const OuterTile& made = *operations[step].outer;
  const OuterTile& old = *operations[tensors[id].producer].outer;
  const ValueId holder = program.nodes[use_of(id).first_step].outputs[0];
  if (is_whole_result(holder) || program.values[id].type.shape != program.values[result].type.shape ||
      old.axis.split.along != made.axis.split.along || old.axis.unit != made.axis.unit ||
      tensors[holder].bytes != tensors[result].bytes)
    return false;
  if (is_whole_result(result))
    return id == holder && program.values[id].type.dtype == program.values[result].type.dtype;
  return old.region && made.region && old.region->dtype.size() == made.region->dtype.size() &&
         old.region->offset == 0 && old.region->has_layout_of(*made.region);
}

}  // namespace inlay::plan
