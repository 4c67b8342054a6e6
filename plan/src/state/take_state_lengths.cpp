#include "inlay/opr/control_op.h"
#include "state/state_passes.h"

namespace inlay::plan {

Program take_state_lengths(Program program) {
  const std::vector<std::optional<size_t>> producers = program.producers();
  for (const ProgramInput& input : program.inputs) {
    if (!input.state) continue;
    Node& sink = program.nodes[program.sink_of(*input.state)];
    const Node& node = program.nodes[producers[sink.inputs[0]].value()];
    const auto* const prefix = as<opr::PrefixOp>(node.op);
    if (prefix && prefix->axis() == input.state->growing_axis && program.needs(node, 1) &&
        program.values[node.inputs[0]].type.has_known_shape())
      sink.inputs = node.inputs;
  }
  return program;
}

}  // namespace inlay::plan
