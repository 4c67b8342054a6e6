#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "passes.h"

namespace inlay::plan {
namespace {

class Connector {
 public:
  Connector(Placed placed, const KernelTest& has_kernel)
      : program_(std::move(placed.program)),
        host_(placed.host),
        has_kernel_(has_kernel),
        producer_(program_.values.size()) {}

  Program run() && {
    std::vector<Node> nodes = std::exchange(program_.nodes, {});
    program_.nodes.reserve(nodes.size());
    for (Node& node : nodes) {
      move_to_host_if_needed(node);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (program_.needs(node, i)) connect(node, i);
      }
      if (as_sink(node, SinkOp::Kind::kCallerBuffer)) give_own_value(node);
      emit(std::move(node));
    }
    return std::move(program_);
  }

 private:
  ValueId emit(Node node) {
    producer_.resize(program_.values.size());
    for (const ValueId output : node.outputs) {
      producer_[output] = program_.nodes.size();
      program_.values[output].comp_node = node.comp_node;
    }
    const ValueId first_output = node.outputs.empty() ? 0 : node.outputs[0];
    program_.nodes.push_back(std::move(node));
    return first_output;
  }

  bool is_state_on_device(const Node& node) const {
    const auto input = std::ranges::find(program_.inputs, node.outputs[0], &ProgramInput::value);
    return input != program_.inputs.end() && keeps_state_on(node.comp_node, *input);
  }

  void move_to_host_if_needed(Node& node) {
    const auto* input = as<InputSource>(node.op);
    if (input && !input->param().on_device && !node.comp_node.is_host() && !is_state_on_device(node)) {
      stands_for_input_.insert({node.outputs[0], node.comp_node});
      node.comp_node = host_;
    }
    if (!has_kernel_(program_, node)) node.comp_node = host_;
  }

  void connect(Node& node, size_t index) {
    ValueId& input = node.inputs[index];
    const InputUse use = node.op->input_use(index);
    const CompNode from = program_.values[input].comp_node;
    const CompNode to = use == InputUse::kHostValue && !node.comp_node.is_host() ? host_ : node.comp_node;
    if (use == InputUse::kShape || from == to) return;
    const Node& producer = program_.nodes[producer_[input]];
    const bool is_reachable = share_memory(from, to);
    if (as<ConstantSource>(producer.op) || as<DimValuesOp>(producer.op)) {
      input = version_on(input, to, true);
    } else if (const auto* copy = as<CopyOp>(node.op)) {
      CopyOp::Param param = copy->param();
      param.transfers = !is_reachable;
      node.op = std::make_shared<const CopyOp>(param);
    } else if (!is_reachable || (use == InputUse::kDeviceValue && !node.op->traits().crosses_comp_nodes)) {
      input = version_on(input, to, false);
    }
  }

  /// The value as `target` has it: made there again if `repeat_producer`, and otherwise copied there.
  ValueId version_on(ValueId id, CompNode target, bool repeat_producer) {
    const auto [entry, is_new] = versions_.try_emplace({id, target});
    if (!is_new) return entry->second;
    const Node producer = program_.nodes[producer_[id]];
    Node made = program_.make_copy(id, producer, target, !share_memory(producer.comp_node, target));
    Value& version = program_.values[made.outputs[0]];
    if (repeat_producer) {
      made.op = producer.op;
      made.inputs.clear();
      version.type = program_.values[id].type;
      version.flags = producer.op->output_flags(0);
    }
    // The user's var is where it was placed, not in the host buffer that feeds it.
    if (stands_for_input_.contains({id, target})) std::swap(version.origin, program_.values[id].origin);
    return entry->second = emit(std::move(made));
  }

  // A buffer of the caller's can hold neither what exists already, nor two outputs.
  void give_own_value(Node& sink) {
    ValueId& output = sink.inputs[0];
    const Value& value = program_.values[output];
    const bool has_memory =
        has_any(value.flags, VarFlag::PERSISTENT_DEVICE_VALUE | VarFlag::NO_SYS_MEM_ALLOC);
    if (has_memory || value.type.alignment > 1 || !bound_.insert(output).second) {
      const Node producer = program_.nodes[producer_[output]];
      output = emit(program_.make_copy(output, producer, sink.comp_node, false));
    }
    sink.comp_node = program_.values[output].comp_node;
  }

  Program program_;
  CompNode host_;
  const KernelTest& has_kernel_;
  /// By value, an index into the new list of nodes.
  std::vector<size_t> producer_;
  std::map<std::pair<ValueId, CompNode>, ValueId> versions_;
  /// Host inputs with the accelerator that they were placed on.
  std::set<std::pair<ValueId, CompNode>> stands_for_input_;
  std::set<ValueId> bound_;
};

}  // namespace

Program insert_transfers(Placed placed, const KernelTest& has_kernel) {
  return Connector(std::move(placed), has_kernel).run();
}

}  // namespace inlay::plan
