#include <algorithm>

#include "passes.h"

namespace inlay::plan {

Program prune(Program program) {
  std::vector<bool> needed(program.values.size());
  for (const ProgramInput& input : program.inputs) needed[input.value] = input.state.has_value();
  for (auto node = program.nodes.rbegin(); node != program.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) { return needed[id]; }) &&
        !as<SinkOp>(node->op)) {
      node->op = nullptr;
      continue;
    }
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (program.needs(*node, i)) needed[node->inputs[i]] = true;
    }
  }
  std::erase_if(program.nodes, [](const Node& node) { return !node.op; });
  return program;
}

}  // namespace inlay::plan
