#include "inlay/core/program_text.h"

#include <fmt/format.h>

namespace inlay {

std::string to_text(const Program& program) {
  std::string text;
  for (const Node& node : program.nodes) {
    std::string outputs;
    for (const ValueId id : node.outputs) {
      const Value& value = program.values[id];
      outputs += fmt::format("%{}: {}{} ", id, value.type.to_string(),
                             value.order == AxisOrder::kChannelsLast ? " channels-last" : "");
    }
    std::string inputs;
    for (const ValueId id : node.inputs) inputs += fmt::format("{}%{}", inputs.empty() ? "" : ", ", id);
    // The parameters of a source are its bytes or its address.
    const std::string parameters = as<Source>(node.op) ? "" : node.op->parameters().value_or("");
    text += fmt::format("{}{}{}({}){}{}  # {}\n", outputs, outputs.empty() ? "" : "= ", node.op->name(),
                        inputs, parameters.empty() ? "" : " {" + parameters + "}",
                        node.comp_node.valid() ? " on " + node.comp_node.to_string() : "", node.name);
  }
  return text;
}

}  // namespace inlay
