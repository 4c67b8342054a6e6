#include <algorithm>
#include <map>
#include <set>

#include "inlay/opr/control_op.h"
#include "passes.h"
#include "state/state_passes.h"

namespace inlay::plan {
namespace {

/// A state that moves into the branches of one `if`.
struct Move {
  ProgramInput* state;
  /// The output of the `if` that is its next value.
  size_t output;
};

bool is_moved(std::span<const Move> moves, size_t output) {
  return std::ranges::count(moves, output, &Move::output) > 0;
}

/// The one output that stands for all moved ones, so that the `if` has a reader and a result.
VarType token_type() { return {dtype::Int32(), {}, Dims{0}}; }

/// The body's input for that input of the `if`, which is added if the body did not take it.
ProgramInput& input_for(Program& inner, BodyCall& call, size_t argument, const Value& value) {
  const auto taken = std::ranges::find(call.arguments, argument);
  if (taken == call.arguments.end()) {
    call.arguments.push_back(argument);
    inner.add_input(value.type, value.name);
    return inner.inputs.back();
  }
  ProgramInput& input = inner.inputs[taken - call.arguments.begin()];
  // An input of which only the shape is used may have lost its node.
  if (std::ranges::count(inner.nodes, OperatorPtr(input.source), &Node::op) == 0)
    inner.nodes.insert(inner.nodes.begin(),
                       {.op = input.source, .outputs = {input.value}, .name = input.name});
  return input;
}

void move_into(opr::Body& body, const Program& outer, const Node& node, std::span<const Move> moves) {
  Program inner = *body.program;
  const std::vector<ValueId> results = inner.outputs();
  std::erase_if(inner.nodes, [](const Node& each) { return as<SinkOp>(each.op) != nullptr; });
  for (const auto& [state, output] : moves) {
    const auto argument =
        static_cast<size_t>(std::ranges::find(node.inputs, state->value) - node.inputs.begin());
    input_for(inner, body.call, argument, outer.values[state->value]).state = state->state;
    inner.nodes.push_back({.op = std::make_shared<const SinkOp>(SinkOp::Kind::kState, state->state->index),
                           .inputs = {results[output]},
                           .name = "state " + state->name});
  }
  const ValueId token = inner.add_value(token_type(), node.name + ":done");
  inner.nodes.push_back(
      {.op = std::make_shared<const DimValuesOp>(token_type()), .outputs = {token}, .name = node.name});
  for (size_t output = 0; output < results.size(); ++output) {
    if (!is_moved(moves, output)) inner.add_output(results[output]);
  }
  inner.add_output(token);
  body.program = std::make_shared<const Program>(move_state_into_branches(prune(std::move(inner))));
}

void move_into_branches(Program& program, Node& node, std::span<const Move> moves) {
  const opr::ControlOp& op = *as<opr::ControlOp>(node.op);
  for (const Move& move : moves) {
    if (std::ranges::count(node.inputs, move.state->value) == 0) node.inputs.push_back(move.state->value);
  }
  std::vector<opr::Body> bodies = op.bodies();
  for (opr::Body& body : bodies) {
    if (body.program) move_into(body, program, node, moves);
  }

  std::vector<ValueId> outputs;
  for (size_t output = 0; output < node.outputs.size(); ++output) {
    if (!is_moved(moves, output)) outputs.push_back(node.outputs[output]);
  }
  outputs.push_back(program.add_value({token_type().dtype}, node.name + ":done"));
  for (const Move& move : moves) {
    move.state->state->is_in_branches = true;
    program.nodes[program.sink_of(*move.state->state)].inputs = {outputs.back()};
  }
  opr::ControlOp::Form form = op.form();
  form.outputs = program.types_of(outputs);
  node.outputs = std::move(outputs);
  node.op = std::make_shared<const opr::ControlOp>(std::move(form), std::move(bodies));
}

/// Whether a run could be refused for the state's next value once its first step has begun.
bool may_be_refused_late(const Program& program, const ProgramInput& input, bool would_move) {
  const Node& sink = program.nodes[program.sink_of(*input.state)];
  const VarType& next = program.values[sink.inputs[0]].type;
  if (!next.has_known_shape()) return true;
  return would_move && next.shape != program.values[input.value].type.shape;
}

/// A branch replaces its states as it ends, so a refusal must not come from elsewhere after that.
void drop_unsafe_moves(const Program& program, std::map<size_t, std::vector<Move>>& moves) {
  std::set<std::optional<size_t>> refusers;
  for (const ProgramInput& input : program.inputs) {
    if (!input.state || input.source->param().on_device) continue;
    std::optional<size_t> owner;
    for (const auto& [index, moved] : moves) {
      if (std::ranges::count(moved, &input, &Move::state) > 0) owner = index;
    }
    if (may_be_refused_late(program, input, owner.has_value())) refusers.insert(owner);
  }
  std::erase_if(moves, [&](const auto& entry) { return refusers.size() > refusers.count(entry.first); });
}

}  // namespace

Program move_state_into_branches(Program program) {
  const std::vector<std::optional<size_t>> producers = program.producers();
  const std::vector<std::vector<size_t>> readers = program.readers();
  std::map<size_t, std::vector<Move>> moves;
  for (ProgramInput& input : program.inputs) {
    if (!input.state || input.source->param().on_device) continue;
    const Node& sink = program.nodes[program.sink_of(*input.state)];
    const ValueId next = sink.inputs[0];
    const size_t index = producers[next].value();
    const Node& node = program.nodes[index];
    const auto* const op = as<opr::ControlOp>(node.op);
    if (!op || op->form().kind != ControlKind::kIf || sink.inputs.size() > 1 || readers[next].size() > 1 ||
        node.inputs[0] == input.value || !may_be_fused_away(program.values[next]))
      continue;
    if (!readers[input.value].empty() && readers[input.value] != std::vector{index}) continue;
    moves[index].push_back(
        {&input, static_cast<size_t>(std::ranges::find(node.outputs, next) - node.outputs.begin())});
  }
  drop_unsafe_moves(program, moves);
  for (const auto& [index, moved] : moves) move_into_branches(program, program.nodes[index], moved);
  return program;
}

}  // namespace inlay::plan
