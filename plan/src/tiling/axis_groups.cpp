#include "axis_groups.h"

#include <algorithm>
#include <numeric>

namespace inlay::plan {
namespace {

using TileAxis = TilingGraph::TileAxis;
constexpr size_t kNone = TilingGraph::kNone;

// Grows a group from one axis, by following input windows to producers and to readers.
class AxisGroupFinder {
 public:
  AxisGroupFinder(TilingGraph& graph, size_t step, TileAxis& seed)
      : graph_(graph), group_(graph.axis_groups.size()) {
    join(step, seed, seed.alignment, 1);
    for (size_t next = 0; next < members_.size(); ++next) {
      const auto [index, tiled] = members_[next];
      follow_inputs(index, *tiled);
      follow_readers(index, *tiled);
    }
  }

  std::vector<size_t> steps() const {
    std::vector<size_t> steps;
    for (const auto& [index, tiled] : members_) steps.push_back(index);
    std::ranges::sort(steps);
    return steps;
  }

 private:
  static constexpr int64_t kLargestUnit = 1 << 16;

  // Adds the axis with a unit of `numerator / denominator` rows. A unit must be a whole multiple of its
  // axis's alignment, so all units of the group are first scaled by the least factor that makes this one so.
  void join(size_t step, TileAxis& tiled, int64_t numerator, int64_t denominator) {
    if (tiled.group != kNone || graph_.axis_in(step, group_)) return;
    const int64_t scale = denominator * tiled.alignment / std::gcd(numerator, denominator * tiled.alignment);
    if (!members_.empty()) {
      const Node& node = graph_.program.nodes[step];
      const Node& seed = graph_.program.nodes[members_[0].first];
      if (node.comp_node != seed.comp_node || node.priority != seed.priority) return;
      if (scale > kLargestUnit / largest_unit_ || numerator * scale / denominator > kLargestUnit) return;
    }
    for (size_t member = 0; scale > 1 && member < members_.size(); ++member)
      members_[member].second->unit *= scale;
    tiled.group = group_;
    tiled.unit = numerator * scale / denominator;
    largest_unit_ = std::max(largest_unit_ * scale, tiled.unit);
    members_.emplace_back(step, &tiled);
  }

  void follow_inputs(size_t step, const TileAxis& tiled) {
    const Node& node = graph_.program.nodes[step];
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const std::optional<InputWindow>& window = tiled.split.windows[input];
      const size_t producer = graph_.tensors[node.inputs[input]].producer;
      if (!window || producer == kNone) continue;
      for (TileAxis& other : graph_.operations[producer].tile_axes) {
        if (is_along(other, *window)) join(producer, other, tiled.unit * window->step, window->divisor);
      }
    }
  }

  void follow_readers(size_t step, const TileAxis& tiled) {
    const ValueId output = graph_.program.nodes[step].outputs[0];
    for (const size_t reader : graph_.tensors[output].readers) {
      // Positions often number both axes of a mask, and only the mask's reader knows which of them it tiles.
      if (graph_.operations[reader].follows_reader) continue;
      const Node& node = graph_.program.nodes[reader];
      for (TileAxis& other : graph_.operations[reader].tile_axes) {
        for (size_t input = 0; input < node.inputs.size(); ++input) {
          const std::optional<InputWindow>& window = other.split.windows[input];
          if (node.inputs[input] == output && window && is_along(tiled, *window))
            join(reader, other, tiled.unit * window->divisor, window->step);
        }
      }
    }
  }

  TilingGraph& graph_;
  size_t group_;
  std::vector<std::pair<size_t, TileAxis*>> members_;
  int64_t largest_unit_ = 1;
};

}  // namespace

void find_axis_groups(TilingGraph& graph) {
  graph.axis_groups.clear();
  for (TilingGraph::Operation& operation : graph.operations) {
    for (TileAxis& tiled : operation.tile_axes) tiled.group = kNone;
  }
  const auto grow_from = [&](size_t index) {
    for (TileAxis& tiled : graph.operations[index].tile_axes) {
      if (tiled.group == kNone) graph.axis_groups.push_back(AxisGroupFinder(graph, index, tiled).steps());
    }
  };
  for (size_t index = 0; index < graph.operations.size(); ++index) {
    if (!graph.operations[index].follows_reader) grow_from(index);
  }
  for (size_t index = graph.operations.size(); index-- > 0;) {
    if (graph.operations[index].follows_reader) grow_from(index);
  }
}

}  // namespace inlay::plan
