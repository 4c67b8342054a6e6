#include <algorithm>

#include "inlay/opr/control_op.h"
#include "state/state_passes.h"

namespace inlay::plan {
namespace {

/// `state` is an input of the `if`, and `next` one of its outputs.
void pass_through(Node& node, const opr::ControlOp& op, ValueId state, ValueId next) {
  const auto output = static_cast<size_t>(std::ranges::find(node.outputs, next) - node.outputs.begin());
  std::vector<opr::Body> bodies = op.bodies();
  for (opr::Body& body : bodies) {
    const std::vector<size_t>& arguments = body.call.arguments;
    const auto taken = std::ranges::find(arguments, state, [&](size_t place) { return node.inputs[place]; });
    if (!body.program || taken == arguments.end()) continue;
    const Dims& shape = body.program->values[body.program->outputs()[output]].type.shape;
    if (std::ranges::count(shape, Dim(0)) == 0) continue;
    Program edited = *body.program;
    for (Node& sink : edited.nodes) {
      const SinkOp* const kind = as_sink(sink, SinkOp::Kind::kCallerBuffer);
      if (kind && kind->index() == output) sink.inputs = {edited.inputs[taken - arguments.begin()].value};
    }
    body.program = std::make_shared<const Program>(std::move(edited));
  }
  node.op = std::make_shared<const opr::ControlOp>(op.form(), std::move(bodies));
}

}  // namespace

Program pass_state_through(Program program) {
  const std::vector<std::optional<size_t>> producers = program.producers();
  for (const ProgramInput& input : program.inputs) {
    if (!input.state) continue;
    const ValueId next = program.nodes[program.sink_of(*input.state)].inputs[0];
    Node& node = program.nodes[producers[next].value()];
    const auto* const op = as<opr::ControlOp>(node.op);
    if (op && op->form().kind == ControlKind::kIf) pass_through(node, *op, input.value, next);
  }
  return program;
}

}  // namespace inlay::plan
