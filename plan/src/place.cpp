// Nodes that exchange data form a group, and one pin places a whole group, upstream as well as downstream.

#include <algorithm>

#include "inlay/core/accelerator.h"
#include "inlay/core/fail.h"
#include "inlay/core/graph_algorithms.h"
#include "inlay/plan/extract.h"
#include "inlay/plan/placement.h"
#include "passes.h"

namespace inlay::plan {
namespace {

class Placer {
 public:
  Placer(Program program, CompNode default_comp_node, bool tolerate_conflicts)
      : program_(std::move(program)),
        producers_(program_.producers()),
        default_(default_comp_node),
        tolerate_conflicts_(tolerate_conflicts),
        wants_host_(program_.nodes.size()) {
    for (const Node& node : program_.nodes) floats_.push_back(is_floating(node));
  }

  Placed run() && {
    for (size_t index = 0; index < program_.nodes.size(); ++index) collect_constraints(index);
    const CompNode host = choose_host();
    follow_pins(host);
    place_unpinned_groups(host);
    place_floating_nodes(host);
    for (const Node& node : program_.nodes) {
      for (const ValueId output : node.outputs) program_.values[output].comp_node = node.comp_node;
    }
    return {std::move(program_), host};
  }

 private:
  /// A vertex of its own, numbered after the nodes, so that a node can have several.
  struct Pin {
    CompNode comp_node;
    size_t node;
  };

  // What is known before the run joins no group: each comp node that reads it can have its own copy.
  bool is_floating(const Node& node) const {
    const auto is_known = [&](ValueId id) { return program_.values[id].type.has_known_value(); };
    return !node.comp_node.valid() && std::ranges::all_of(node.outputs, is_known) &&
           (node.op->traits().pure || as<ConstantSource>(node.op));
  }

  void add_pin(size_t node, CompNode comp_node) {
    if (!comp_node.valid()) return;
    edges_.emplace_back(program_.nodes.size() + pins_.size(), node);
    pins_.push_back({comp_node, node});
  }

  void collect_constraints(size_t index) {
    const Node& node = program_.nodes[index];
    const auto* copy = as<CopyOp>(node.op);
    add_pin(index, node.comp_node);
    wants_host_[index] = node.op->traits().outputs_on_host;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<size_t> producer = producers_[node.inputs[i]];
      if (!producer) continue;
      if (copy) add_pin(*producer, copy->param().source);
      const InputUse use = node.op->input_use(i);
      if (use == InputUse::kHostValue && (program_.needs(node, i) || floats_[*producer]))
        wants_host_[*producer] = true;
      if (use != InputUse::kDeviceValue || floats_[*producer] || floats_[index]) continue;
      // A copy that names no target stays with its input.
      const bool crosses = node.op->traits().crosses_comp_nodes && !(copy && !node.comp_node.valid());
      if (!crosses) edges_.emplace_back(*producer, index);
    }
  }

  CompNode choose_host() const {
    if (default_.valid() && default_.is_host()) return default_;
    const auto pin = std::ranges::find_if(pins_, [](const Pin& entry) { return entry.comp_node.is_host(); });
    return pin == pins_.end() ? CompNode::default_cpu() : pin->comp_node;
  }

  /// The names from `vertex` to its nearest pin.
  std::vector<std::string> trail(size_t vertex) const {
    std::vector<std::string> names;
    for (; vertex < program_.nodes.size(); vertex = *towards_pin_[vertex]) {
      names.push_back("'" + program_.nodes[vertex].name + "'");
    }
    return names;
  }

  [[noreturn]] void report_conflict(const std::string& first_pin, std::vector<std::string> path,
                                    size_t other) const {
    for (std::string& name : trail(other)) path.push_back(std::move(name));
    std::string between;
    for (const std::string& name : path) between += (between.empty() ? "" : " - ") + name;
    fail(
        "{} is pinned to {} and {} to {}, but data joins them: {}. Put an opr::Copy between them, or set "
        "insert_copies",
        path.front(), first_pin, path.back(), nearest_pin_[other].to_string(), between);
  }

  void find_nearest_pins() {
    const size_t nodes = program_.nodes.size();
    std::vector<size_t> roots;
    nearest_pin_.resize(nodes);
    for (const Pin& pin : pins_) {
      roots.push_back(nearest_pin_.size());
      nearest_pin_.push_back(pin.comp_node);
    }
    towards_pin_ = paths_to_nearest(nearest_pin_.size(), edges_, roots);
    for (size_t start = 0; start < nodes; ++start) {
      if (!towards_pin_[start]) continue;
      size_t known = start;
      while (!nearest_pin_[known].valid()) known = *towards_pin_[known];
      for (size_t vertex = start; vertex != known; vertex = *towards_pin_[vertex])
        nearest_pin_[vertex] = nearest_pin_[known];
    }
  }

  void follow_pins(CompNode host) {
    find_nearest_pins();
    for (const auto& [first, second] : edges_) {
      if (tolerate_conflicts_ || nearest_pin_[first] == nearest_pin_[second]) continue;
      std::vector<std::string> path = trail(first);
      std::ranges::reverse(path);
      report_conflict(nearest_pin_[first].to_string(), std::move(path), second);
    }
    for (size_t index = 0; index < program_.nodes.size(); ++index) {
      Node& node = program_.nodes[index];
      if (node.comp_node.valid() && tolerate_conflicts_) continue;
      node.comp_node = nearest_pin_[index];
      if (!wants_host_[index] || !node.comp_node.valid() || node.comp_node.is_host()) continue;
      if (!tolerate_conflicts_) report_conflict("the host, as a shape or size,", {}, index);
      node.comp_node = host;
    }
  }

  CompNode preference_of(ValueId id) const {
    const auto* constant = producers_[id] ? as<ConstantSource>(program_.nodes[*producers_[id]].op) : nullptr;
    return constant ? constant->preferred_comp_node() : CompNode();
  }

  void place_unpinned_groups(CompNode host) {
    const std::vector<size_t> group = connected_components(nearest_pin_.size(), edges_);
    std::vector<CompNode> choice(group.size(), default_);
    for (size_t index = 0; index < program_.nodes.size(); ++index) {
      for (const ValueId input : program_.nodes[index].inputs) {
        if (!choice[group[index]].valid()) choice[group[index]] = preference_of(input);
      }
    }
    for (size_t index = 0; index < program_.nodes.size(); ++index) {
      if (wants_host_[index]) choice[group[index]] = host;
    }
    for (size_t index = 0; index < program_.nodes.size(); ++index) {
      Node& node = program_.nodes[index];
      if (node.comp_node.valid() || floats_[index]) continue;
      node.comp_node = choice[group[index]].valid() ? choice[group[index]] : CompNode::default_cpu();
    }
  }

  bool updates_shared_tensor(const Node& node) const {
    const SinkOp* const sink = as_sink(node, SinkOp::Kind::kState);
    return sink && std::ranges::any_of(program_.inputs, [&](const ProgramInput& input) {
             return input.state && input.state->index == sink->index() && input.source->param().on_device;
           });
  }

  /// Invalid unless the node takes the next value of a state that an accelerator keeps.
  CompNode device_of_state(const Node& node) const {
    const SinkOp* const sink = as_sink(node, SinkOp::Kind::kState);
    for (const ProgramInput& input : program_.inputs) {
      if (!sink || !input.state || input.state->index != sink->index() || !producers_[input.value]) continue;
      const CompNode home = program_.nodes[*producers_[input.value]].comp_node;
      if (keeps_state_on(home, input)) return home;
    }
    return {};
  }

  // A callback on a constant has no group to follow, so it goes where that constant would rather be.
  CompNode place_of_sink(const Node& sink, CompNode host) const {
    const size_t source = producers_[sink.inputs[0]].value();
    if (!as_sink(sink, SinkOp::Kind::kCallback)) {
      const CompNode beside = program_.nodes[source].comp_node;
      if (updates_shared_tensor(sink) && beside.valid()) return beside;
      if (const CompNode home = device_of_state(sink); home.valid()) return home;
      return beside.valid() && beside.is_host() ? beside : host;
    }
    if (!floats_[source]) return sink.comp_node;
    if (nearest_pin_[source].valid()) return nearest_pin_[source];
    if (wants_host_[source] || as<DimValuesOp>(program_.nodes[source].op)) return host;
    return preference_of(sink.inputs[0]).valid() ? preference_of(sink.inputs[0]) : sink.comp_node;
  }

  // Backwards, so that a floating node's readers have their places. The first reader decides.
  void place_floating_nodes(CompNode host) {
    std::vector<CompNode> first_reader(program_.nodes.size());
    for (size_t index = program_.nodes.size(); index-- > 0;) {
      Node& node = program_.nodes[index];
      if (as<SinkOp>(node.op)) node.comp_node = place_of_sink(node, host);
      if (!node.comp_node.valid()) {
        node.comp_node = wants_host_[index] || !first_reader[index].valid() ? host : first_reader[index];
      }
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const std::optional<size_t> producer = producers_[node.inputs[i]];
        if (producer && node.op->input_use(i) == InputUse::kDeviceValue)
          first_reader[*producer] = node.comp_node;
      }
    }
  }

  Program program_;
  std::vector<std::optional<size_t>> producers_;
  CompNode default_;
  bool tolerate_conflicts_;
  std::vector<bool> floats_;
  std::vector<bool> wants_host_;
  std::vector<Pin> pins_;
  std::vector<Edge> edges_;
  /// These two are by vertex.
  std::vector<std::optional<size_t>> towards_pin_;
  std::vector<CompNode> nearest_pin_;
};

}  // namespace

bool keeps_state_on(CompNode comp_node, const ProgramInput& input) {
  // Branches run on the host.
  return input.state && !input.state->is_in_branches && Accelerator::of(comp_node);
}

Placed place(Program program, CompNode default_comp_node, bool tolerate_conflicts) {
  return Placer(std::move(program), default_comp_node, tolerate_conflicts).run();
}

}  // namespace inlay::plan

namespace inlay {

DevicePlacement analyze_placement(const VarNodeArray& outputs, CompNode default_comp_node) {
  if (outputs.empty() || !outputs[0]) fail("analyze_placement needs an output");
  Program program = plan::extract_program(*outputs[0]->owner_graph(), {.callbacks = outputs});
  DevicePlacement placement;
  for (const Value& value : plan::place(std::move(program), default_comp_node, false).program.values) {
    placement[value.origin] = value.comp_node;
  }
  return placement;
}

}  // namespace inlay
