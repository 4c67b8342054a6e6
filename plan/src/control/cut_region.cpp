#include "cut_region.h"

#include <algorithm>
#include <map>

#include "inlay/opr/gather_ops.h"
#include "late_regions.h"

namespace inlay::plan {
namespace {

/// By input, whether a host value is computed from it through tensors of a few elements.
std::vector<bool> find_deciding_inputs(const Program& body) {
  std::vector<bool> decides(body.values.size());
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    const bool passes_on = std::ranges::any_of(node->outputs, [&](ValueId id) { return decides[id]; }) &&
                           !as<opr::PaddedNonZeroOp>(node->op) && !as<opr::ControlOp>(node->op);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const ValueId id = node->inputs[i];
      if (!body.needs(*node, i)) continue;
      if (node->op->input_use(i) == InputUse::kHostValue ||
          (passes_on && is_shape_sized(body.values[id].type)))
        decides[id] = true;
    }
  }
  std::vector<bool> by_input;
  for (const ProgramInput& input : body.inputs) by_input.push_back(decides[input.value]);
  return by_input;
}

}  // namespace

bool RegionCutter::is_known(ValueId id) const {
  const Node* const source = producer(id);
  return program_.values[id].type.has_known_value() && (!source || source->inputs.empty());
}

CutRegion RegionCutter::cut(std::span<const size_t> nodes) const {
  CutRegion region;
  Program& body = region.body.program;
  std::map<ValueId, ValueId> ids;
  const auto is_inside = [&](size_t node) { return std::ranges::binary_search(nodes, node); };
  const auto capture = [&](ValueId id) {
    const Value& value = program_.values[id];
    const ValueId own = body.add_input(value.type, value.name);
    if (is_known(id)) {
      body.fix_input(body.inputs.size() - 1, value.type);
      return own;
    }
    region.body.arguments.push_back(region.inputs.size());
    region.inputs.push_back(id);
    region.uses.push_back(std::ranges::any_of(readers_[id], is_inside) ? InputUse::kDeviceValue
                                                                       : InputUse::kShape);
    return own;
  };
  for (const size_t index : nodes) {
    const Node& outer = program_.nodes[index];
    Node node{.op = outer.op, .name = outer.name};
    for (const ValueId id : outer.inputs) {
      if (!ids.contains(id)) ids[id] = capture(id);
      node.inputs.push_back(ids[id]);
    }
    for (const ValueId id : outer.outputs) {
      node.outputs.push_back(ids[id] = body.add_value(program_.values[id].type, program_.values[id].name));
      if (!std::ranges::all_of(readers_[id], is_inside)) region.outputs.push_back(id);
    }
    body.nodes.push_back(std::move(node));
  }
  for (const ValueId id : region.outputs) body.add_output(ids[id]);
  region.body.decides_shapes = find_deciding_inputs(body);
  return region;
}

}  // namespace inlay::plan
