#include "late_regions.h"

#include <algorithm>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"
#include "inlay/core/graph_algorithms.h"

namespace inlay::plan {
namespace {

/// Links each node whose shapes depend on data with the inputs that make them so, and with the outputs that
/// pass the dependence on. Vertices are the nodes, then the values.
std::vector<Edge> link_late_nodes(const Program& program) {
  const size_t first_value = program.nodes.size();
  // Shape arithmetic has known shapes itself, but can be folded only with the nodes that it describes.
  std::vector<bool> describes_shape(program.values.size());
  std::vector<Edge> links;
  for (size_t index = 0; index < program.nodes.size(); ++index) {
    const Node& node = program.nodes[index];
    if (node.outputs.empty()) continue;
    const size_t before = links.size();
    std::optional<bool> is_small;
    bool reads_shape = false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      const VarType& type = program.values[id].type;
      const InputUse use = node.op->input_use(i);
      const bool waits = !type.has_known_shape() || (use == InputUse::kHostValue && !type.has_known_value());
      if (!waits && !describes_shape[id]) continue;
      if (!is_small)
        is_small = std::ranges::all_of(
            node.outputs, [&](ValueId made) { return is_shape_sized(program.values[made].type); });
      if (!waits && !*is_small) continue;
      links.emplace_back(index, first_value + id);
      reads_shape = reads_shape || describes_shape[id] || use == InputUse::kShape;
    }
    if (links.size() == before) continue;
    for (const ValueId id : node.outputs) {
      describes_shape[id] = reads_shape && *is_small;
      if (describes_shape[id] || !program.values[id].type.has_known_shape())
        links.emplace_back(index, first_value + id);
    }
  }
  return links;
}

}  // namespace

bool is_shape_sized(const VarType& type) try {
  const std::optional<int64_t> elements = type.has_known_shape() ? upper_bound(type.shape) : std::nullopt;
  return elements && *elements <= static_cast<int64_t>(VarType::kMaxValues);
} catch (const InvalidArgument&) {
  return false;
}

std::vector<std::vector<size_t>> find_late_regions(const Program& program) {
  const std::vector<Edge> links = link_late_nodes(program);
  if (links.empty()) return {};
  const size_t count = program.nodes.size();
  const std::vector<size_t> groups = connected_components(count + program.values.size(), links);

  // With the nodes of each group tied both ways, what lies between them is on a cycle with them.
  std::vector<Edge> edges;
  std::map<size_t, size_t> leaders;
  for (const auto& [node, value] : links) {
    const size_t leader = leaders.try_emplace(groups[node], node).first->second;
    edges.insert(edges.end(), {{leader, node}, {node, leader}});
  }
  const std::vector<std::optional<size_t>> producers = program.producers();
  for (size_t index = 0; index < count; ++index) {
    for (const ValueId id : program.needed_inputs(program.nodes[index])) {
      if (producers[id]) edges.emplace_back(*producers[id], index);
    }
  }
  const std::vector<size_t> cycles = strong_components(count, edges);
  std::map<size_t, std::vector<size_t>> by_cycle;
  for (const auto& [group, leader] : leaders) by_cycle.try_emplace(cycles[leader]);
  for (size_t index = 0; index < count; ++index) {
    if (const auto region = by_cycle.find(cycles[index]); region != by_cycle.end())
      region->second.push_back(index);
  }
  std::vector<std::vector<size_t>> regions;
  for (auto& [cycle, nodes] : by_cycle) regions.push_back(std::move(nodes));
  std::ranges::sort(regions);
  return regions;
}

}  // namespace inlay::plan
