#include <algorithm>

#include "passes.h"

namespace inlay::plan {

Program prune(Program program) {
  std::vector<bool> needed(program.values.size());
  for (auto node = program.nodes.rbegin(); node != program.nodes.rend(); ++node) {
    if (!as<SinkOp>(node->op) &&
        std::ranges::none_of(node->outputs, [&](ValueId id) { return needed[id]; })) {
      node->op = nullptr;
      continue;
    }
    for (const ValueId input : program.needed_inputs(*node)) needed[input] = true;
  }
  std::erase_if(program.nodes, [](const Node& node) { return !node.op; });
  return program;
}

}  // namespace inlay::plan
