#include "inlay/core/program.h"

#include "inlay/core/inference.h"

namespace inlay {

VarTypes Program::types_of(std::span<const ValueId> ids) const {
  VarTypes types;
  types.reserve(ids.size());
  for (const ValueId id : ids) types.push_back(values[id].type);
  return types;
}

Forwarding Program::forwarding(const Node& node) const {
  return node.op->forwarding(types_of(node.inputs), types_of(node.outputs));
}

bool Program::is_late(const Node& node) const {
  return is_inferred_late(*node.op, types_of(node.inputs), types_of(node.outputs));
}

bool Program::needs(const Node& node, size_t input) const {
  const VarType& type = values[node.inputs[input]].type;
  const InputUse use = node.op->input_use(input);
  if (use == InputUse::kHostValue) return !type.has_known_value();
  return use == InputUse::kDeviceValue || !type.has_known_shape();
}

std::vector<ValueId> Program::needed_inputs(const Node& node) const {
  std::vector<ValueId> needed;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (needs(node, i)) needed.push_back(node.inputs[i]);
  }
  return needed;
}

std::vector<std::optional<size_t>> Program::producers() const {
  std::vector<std::optional<size_t>> producer(values.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const ValueId output : nodes[index].outputs) producer[output] = index;
  }
  return producer;
}

std::vector<std::vector<size_t>> Program::readers() const {
  std::vector<std::vector<size_t>> readers(values.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const ValueId input : needed_inputs(nodes[index])) readers[input].push_back(index);
  }
  return readers;
}

std::vector<bool> Program::wanted_contiguous() const {
  std::vector<bool> wanted(values.size());
  for (const Node& node : nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.op->input_use(i) == InputUse::kDeviceValue && !node.op->accepts_strides(i)) {
        wanted[node.inputs[i]] = true;
      }
    }
  }
  return wanted;
}

Node Program::make_copy(ValueId source, const Node& producer, CompNode target, bool transfers) {
  const std::string name = values[source].name + (transfers ? "@" + target.to_string() : ":copy");
  const VarType type{values[source].type.dtype, values[source].type.shape};
  values.push_back({.type = type, .name = name, .comp_node = target});
  return {.op = std::make_shared<const CopyOp>(CopyOp::Param{.transfers = transfers, .inserted = true}),
          .inputs = {source},
          .outputs = {values.size() - 1},
          .name = name,
          .comp_node = target,
          .priority = producer.priority,
          .origin = producer.origin};
}

const SinkOp* as_sink(const Node& node, SinkOp::Kind kind) {
  const auto* sink = as<SinkOp>(node.op);
  return sink && sink->kind() == kind ? sink : nullptr;
}

bool may_be_fused_away(const Value& value) {
  return !has_any(value.flags, VarFlag::NO_MEM_RECLAIM | VarFlag::NO_SYS_STATIC_MEM_ALLOC);
}

bool writes_any_strides(const Node& node) {
  const auto* copy = as<CopyOp>(node.op);
  return as<BuiltinOperator>(node.op) && !(copy && copy->param().transfers);
}

bool share_memory(CompNode a, CompNode b) { return a == b || (a.is_host() && b.is_host()); }

}  // namespace inlay
