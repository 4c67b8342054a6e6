#include "inlay/core/program.h"

#include <algorithm>

namespace inlay {
namespace {

/// The types of some values, side by side. Most lists have one entry, which then need not be copied.
class TypeList {
 public:
  TypeList(const Program& program, std::span<const ValueId> ids)
      : copies_(ids.size() == 1 ? VarTypes() : program.types_of(ids)),
        types_(ids.size() == 1 ? &program.values[ids[0]].type : copies_.data(), ids.size()) {}
  TypeList(const TypeList&) = delete;

  std::span<const VarType> types() const { return types_; }

 private:
  VarTypes copies_;
  std::span<const VarType> types_;
};

}  // namespace

VarTypes Program::types_of(std::span<const ValueId> ids) const {
  VarTypes types;
  types.reserve(ids.size());
  for (const ValueId id : ids) types.push_back(values[id].type);
  return types;
}

Forwarding Program::forwarding(const Node& node) const {
  return node.op->forwarding(TypeList(*this, node.inputs).types(), TypeList(*this, node.outputs).types());
}

// A node waits for the run if it has an unknown extent, or a host value that nobody knows before.
bool Program::is_late(const Node& node) const {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const VarType& type = values[node.inputs[i]].type;
    if (!type.has_known_shape()) return true;
    if (node.op->input_use(i) == InputUse::kHostValue && !type.has_known_value()) return true;
  }
  return !std::ranges::all_of(node.outputs, [&](ValueId id) { return values[id].type.has_known_shape(); });
}

bool Program::needs(const Node& node, size_t input) const {
  const VarType& type = values[node.inputs[input]].type;
  const InputUse use = node.op->input_use(input);
  if (use == InputUse::kHostValue) return !type.has_known_value();
  return use == InputUse::kDeviceValue || !type.has_known_shape();
}

std::vector<ValueId> Program::needed_inputs(const Node& node) const {
  std::vector<ValueId> needed;
  needed.reserve(node.inputs.size());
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
  const auto* sink = node.outputs.empty() ? as<SinkOp>(node.op) : nullptr;
  return sink && sink->kind() == kind ? sink : nullptr;
}

bool may_be_fused_away(const Value& value) {
  return !has_any(value.flags, VarFlag::NO_MEM_RECLAIM | VarFlag::NO_SYS_STATIC_MEM_ALLOC);
}

bool writes_any_strides(const Node& node) {
  const auto* copy = as<CopyOp>(node.op);
  return as<BuiltinOperator>(node.op) && !(copy && copy->param().transfers);
}

bool share_memory(CompNode a, CompNode b) {
  // What has no comp node lies in host memory.
  if ((!a.valid() || a.is_host()) && (!b.valid() || b.is_host())) return true;
  return a.valid() && b.valid() && a.change_stream(0) == b.change_stream(0);
}

}  // namespace inlay
