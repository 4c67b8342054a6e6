#include "inlay/rewrite/nest_concats.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "inlay/opr/concat_op.h"

namespace inlay::rewrite {

Program nest_concats(Program program) {
  struct Joined {
    std::vector<ValueId> parts;
    ValueId result;
  };
  // The latest concat, by its comp node, its axis and its first input.
  std::map<std::tuple<CompNode, size_t, ValueId>, Joined> latest;
  for (Node& node : program.nodes) {
    const auto* concat = as<opr::ConcatOp>(node.op);
    if (!concat || program.is_late(node)) continue;
    Joined& known = latest[{node.comp_node, concat->axis(), node.inputs[0]}];
    const Joined earlier = std::exchange(known, {node.inputs, node.outputs[0]});
    const auto [unmatched, rest] = std::ranges::mismatch(earlier.parts, node.inputs);
    if (earlier.parts.empty() || unmatched != earlier.parts.end() || rest == node.inputs.end()) continue;
    node.inputs.erase(node.inputs.begin() + 1, rest);
    node.inputs[0] = earlier.result;
  }
  return program;
}

}  // namespace inlay::rewrite
