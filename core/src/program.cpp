#include "inlay/core/program.h"

#include <algorithm>

#include "inlay/core/control.h"
#include "inlay/core/fail.h"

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
  return forwarding_of(*node.op, TypeList(*this, node.inputs).types(), TypeList(*this, node.outputs).types(),
                       abilities(node));
}

bool Program::reads_any_strides(const Node& node, size_t input) const {
  return inlay::reads_any_strides(*node.op, input, abilities(node));
}

bool Program::writes_any_strides(const Node& node) const {
  return inlay::writes_any_strides(*node.op, abilities(node));
}

// A node waits for the run if it has an unknown extent, or a host value that nobody knows before.
bool Program::is_late(const Node& node) const {
  bool waits =
      !std::ranges::all_of(node.outputs, [&](ValueId id) { return values[id].type.has_known_shape(); });
  for (size_t i = 0; i < node.inputs.size() && !waits; ++i) {
    const VarType& type = values[node.inputs[i]].type;
    waits =
        !type.has_known_shape() || (node.op->input_use(i) == InputUse::kHostValue && !type.has_known_value());
  }
  return waits && !as<ControlOperator>(node.op);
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
      if (node.op->input_use(i) == InputUse::kDeviceValue && !reads_any_strides(node, i)) {
        wanted[node.inputs[i]] = true;
      }
    }
  }
  return wanted;
}

std::vector<ValueId> Program::outputs() const {
  std::vector<ValueId> ids;
  for (const Node& node : nodes) {
    const SinkOp* const sink = as_sink(node, SinkOp::Kind::kCallerBuffer);
    if (!sink) continue;
    ids.resize(std::max(ids.size(), sink->index() + 1));
    ids[sink->index()] = node.inputs[0];
  }
  return ids;
}

size_t Program::sink_of(const ProgramState& state) const {
  for (size_t index = nodes.size(); index-- > 0;) {
    const SinkOp* const sink = as_sink(nodes[index], SinkOp::Kind::kState);
    if (sink && sink->index() == state.index) return index;
  }
  fail<InternalError>("state {} has no next value", state.index);
}

ValueId Program::add_value(VarType type, std::string name) {
  values.push_back({std::move(type), std::move(name)});
  return values.size() - 1;
}

ValueId Program::add_input(const VarType& type, const std::string& name) {
  const auto source = std::make_shared<const InputSource>(InputSource::Param{type.dtype, type.shape});
  const ValueId id = add_value({type.dtype, type.shape}, name);
  values[id].flags = source->output_flags(0);
  inputs.push_back({.source = source, .name = name, .value = id});
  nodes.push_back({.op = source, .outputs = {id}, .name = name});
  return id;
}

void Program::add_output(ValueId id) {
  const SinkOp* const last = nodes.empty() ? nullptr : as_sink(nodes.back(), SinkOp::Kind::kCallerBuffer);
  nodes.push_back(
      {.op = std::make_shared<const SinkOp>(SinkOp::Kind::kCallerBuffer, last ? last->index() + 1 : 0),
       .inputs = {id},
       .name = "output " + values[id].name});
}

void Program::fix_input(size_t index, const VarType& known) {
  const OperatorPtr source = inputs[index].source;
  values[inputs[index].value].type = known;
  inputs.erase(inputs.begin() + static_cast<ptrdiff_t>(index));
  const auto node = std::ranges::find(nodes, source, &Node::op);
  if (node == nodes.end()) return;
  node->op = known.constant ? OperatorPtr(std::make_shared<const ConstantSource>(known.constant))
                            : std::make_shared<const DimValuesOp>(known);
  values[node->outputs[0]].flags = node->op->output_flags(0);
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

}  // namespace inlay
