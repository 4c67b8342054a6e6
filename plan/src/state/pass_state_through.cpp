#include <algorithm>

#include "inlay/opr/control_op.h"
#include "state/state_passes.h"

namespace inlay::plan {
namespace {

void replace_output(Program& program, size_t output, ValueId id) {
  for (Node& node : program.nodes) {
    const SinkOp* const sink = as_sink(node, SinkOp::Kind::kCallerBuffer);
    if (sink && sink->index() == output) node.inputs = {id};
  }
}

/// Edits the branches, at any depth, if an `if` gives `next` and only one sink reads it.
void pass_through(Program& program, ValueId state, ValueId next) {
  const auto makes_next = [&](const Node& each) { return std::ranges::count(each.outputs, next) > 0; };
  const auto node = std::ranges::find_if(program.nodes, makes_next);
  const auto* const op = node == program.nodes.end() ? nullptr : as<opr::ControlOp>(node->op);
  if (!op || op->form().kind != ControlKind::kIf) return;
  const auto reads_next = [&](const Node& each) { return std::ranges::count(each.inputs, next) > 0; };
  if (std::ranges::count_if(program.nodes, reads_next) > 1) return;
  const auto output = static_cast<size_t>(std::ranges::find(node->outputs, next) - node->outputs.begin());
  std::vector<opr::Body> bodies = op->bodies();
  for (opr::Body& body : bodies) {
    const std::vector<size_t>& arguments = body.call.arguments;
    const auto taken = std::ranges::find(arguments, state, [&](size_t place) { return node->inputs[place]; });
    if (!body.program || taken == arguments.end()) continue;
    Program edited = *body.program;
    const ValueId inner_state = edited.inputs[taken - arguments.begin()].value;
    const ValueId result = edited.outputs()[output];
    if (std::ranges::count(edited.values[result].type.shape, Dim(0)) > 0) {
      replace_output(edited, output, inner_state);
    } else {
      pass_through(edited, inner_state, result);
    }
    body.program = std::make_shared<const Program>(std::move(edited));
  }
  node->op = std::make_shared<const opr::ControlOp>(op->form(), std::move(bodies));
}

}  // namespace

Program pass_state_through(Program program) {
  for (const ProgramInput& input : program.inputs) {
    if (input.state)
      pass_through(program, input.value, program.nodes[program.sink_of(*input.state)].inputs[0]);
  }
  return program;
}

}  // namespace inlay::plan
