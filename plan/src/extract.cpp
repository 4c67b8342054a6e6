#include "inlay/plan/extract.h"

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/core/graph_access.h"
#include "inlay/opr/add_update_op.h"

namespace inlay::plan {
namespace {

void check_target(const Graph& graph, const VarNode* var) {
  if (!var) fail("compile was given an empty var");
  if (var->owner_graph() != &graph) fail("compile was given '{}', a var of another graph", var->name());
  if (var->contain_flag(VarFlag::VOLATILE_CONTENT))
    fail("'{}' is scratch, and cannot be an output", var->name());
}

std::vector<bool> find_needed_nodes(const Graph& graph, const Targets& targets) {
  const auto nodes = GraphAccess::nodes(graph);
  std::vector<bool> needed(nodes.size());
  for (const VarNodeArray* outputs : {&targets.callbacks, &targets.caller_outputs}) {
    for (const VarNode* var : *outputs) {
      check_target(graph, var);
      needed[var->owner_opr()->id()] = true;
    }
  }
  for (const auto& [input, next] : targets.states) {
    for (const VarNode* var : {input, next}) {
      check_target(graph, var);
      needed[var->owner_opr()->id()] = true;
    }
  }
  for (size_t id = nodes.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const VarNode* input : nodes[id]->input()) needed[input->owner_opr()->id()] = true;
  }
  return needed;
}

/// Adds the shared tensors that the needed operators update, each with its last update.
void add_updated_tensors(const Graph& graph, const std::vector<bool>& needed,
                         std::vector<StateVars>& states) {
  const size_t first = states.size();
  for (const std::unique_ptr<OperatorNodeBase>& opr : GraphAccess::nodes(graph)) {
    if (!needed[opr->id()] || !as<opr::AddUpdateOp>(opr->op())) continue;
    VarNode* const old = opr->input(opr::AddUpdateOp::kOld);
    VarNode* const tensor = opr::updated_tensor(old);
    const auto updates = std::span(states).subspan(first);
    const auto state = std::ranges::find(updates, tensor, &StateVars::input);
    if (state == updates.end()) {
      states.push_back({tensor, opr->output(0)});
    } else if (state->next == old) {
      state->next = opr->output(0);
    } else {
      fail("'{}' and '{}' both update '{}'; give the second the first one's result", state->next->name(),
           opr->output(0)->name(), tensor->name());
    }
  }
}

}  // namespace

Program extract_program(const Graph& graph, const Targets& targets) {
  for (const VarNode* var : targets.given_up_inputs) {
    check_target(graph, var);
    const auto* source = as<InputSource>(var->owner_opr()->op());
    if (!source || source->param().on_device)
      fail("'{}' cannot be given up: it is not a host input", var->name());
  }
  const std::vector<bool> needed = find_needed_nodes(graph, targets);
  Program program;
  program.nodes.reserve(needed.size() + targets.callbacks.size() + targets.caller_outputs.size());
  program.values.reserve(needed.size());
  // By the var's id.
  std::vector<ValueId> value_of;
  for (const std::unique_ptr<OperatorNodeBase>& opr : GraphAccess::nodes(graph)) {
    if (!needed[opr->id()]) continue;
    Node node{.op = opr->op(),
              .name = opr->name(),
              .comp_node = opr->config().comp_node(),
              .priority = opr->priority(),
              .origin = opr.get()};
    for (const VarNode* input : opr->input()) node.inputs.push_back(value_of[input->id()]);
    for (const VarNode* output : opr->output()) {
      value_of.resize(output->id() + 1);
      node.outputs.push_back(value_of.back() = program.values.size());
      program.values.push_back(
          {output->type(), output->name(), GraphAccess::declared_flags(*output), output});
    }
    // A name that the user gave to the result says more than a made-up one.
    if (opr->config().name().empty() && node.outputs.size() == 1) node.name = opr->output(0)->name();
    if (auto source = std::dynamic_pointer_cast<const InputSource>(node.op)) {
      const VarNode* const var = opr->output(0);
      if (source->param().is_loop_parameter)
        fail("a var that depends on '{}' in a loop's body is used outside the loop", var->name());
      const bool given_up = std::ranges::count(targets.given_up_inputs, var) > 0;
      program.inputs.push_back({std::move(source), var, var->name(), node.outputs[0], given_up});
    }
    program.nodes.push_back(std::move(node));
  }
  const auto add_sinks = [&](SinkOp::Kind kind, const VarNodeArray& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      program.nodes.push_back({.op = std::make_shared<const SinkOp>(kind, i),
                               .inputs = {value_of[outputs[i]->id()]},
                               .name = "output " + outputs[i]->name()});
    }
  };
  add_sinks(SinkOp::Kind::kCallback, targets.callbacks);
  add_sinks(SinkOp::Kind::kCallerBuffer, targets.caller_outputs);
  std::vector<StateVars> states = targets.states;
  add_updated_tensors(graph, needed, states);
  for (size_t index = 0; index < states.size(); ++index) {
    const auto [input, next] = states[index];
    std::ranges::find(program.inputs, input, &ProgramInput::var)->state = {index, input->dtype()};
    program.nodes.push_back({.op = std::make_shared<const SinkOp>(SinkOp::Kind::kState, index),
                             .inputs = {value_of[next->id()]},
                             .name = "state " + input->name()});
  }
  return program;
}

}  // namespace inlay::plan
