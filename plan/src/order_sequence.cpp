#include <queue>
#include <tuple>

#include "passes.h"

namespace inlay::plan {

Program order_sequence(Program program, bool depth_first) {
  const std::vector<std::vector<size_t>> readers = program.readers();
  std::vector<size_t> missing_inputs;
  for (const Node& node : program.nodes) missing_inputs.push_back(program.needed_inputs(node).size());

  // The least goes first: sources, sinks, priority, the latest to become ready, the earliest inserted.
  using Key = std::tuple<int, int, int64_t, size_t>;
  std::priority_queue<Key, std::vector<Key>, std::greater<>> ready;
  int64_t operators_done = 0;
  const auto make_ready = [&](size_t index) {
    const Node& node = program.nodes[index];
    if (as<Source>(node.op) || as<SinkOp>(node.op)) {
      ready.emplace(as<Source>(node.op) ? 0 : 1, 0, 0, index);
    } else {
      ready.emplace(2, node.priority, depth_first ? -operators_done : 0, index);
    }
  };
  for (size_t index = 0; index < program.nodes.size(); ++index) {
    if (missing_inputs[index] == 0) make_ready(index);
  }

  std::vector<Node> sequence;
  while (!ready.empty()) {
    Node& node = program.nodes[std::get<3>(ready.top())];
    ready.pop();
    if (!as<Source>(node.op)) ++operators_done;
    for (const ValueId output : node.outputs) {
      for (const size_t reader : readers[output]) {
        if (--missing_inputs[reader] == 0) make_ready(reader);
      }
    }
    if (!as<ConstantSource>(node.op)) sequence.push_back(std::move(node));
  }
  program.nodes = std::move(sequence);
  return program;
}

}  // namespace inlay::plan
