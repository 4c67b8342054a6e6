//   before:  state --concat--> next --> sink        after:  half state --concat--> half next --> sink
//               |       ^        |                               |            ^         |
//            readers   new    readers                    cast, readers   cast of new   cast, readers

#include <algorithm>
#include <map>

#include "inlay/opr/cache_write_op.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/elementwise_op.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/indexing_ops.h"
#include "state/state_passes.h"

namespace inlay::plan {
namespace {

/// Whether each result is an element of an input, so that rounding before and after it are the same.
bool only_moves_elements(const Node& node) {
  const auto* const scatter = as<opr::ScatterOp>(node.op);
  return as<opr::ConcatOp>(node.op) || as<opr::CacheWriteOp>(node.op) || as<opr::SetSubtensorOp>(node.op) ||
         (scatter && scatter->mode() == opr::ScatterMode::kReplace);
}

class Halver {
 public:
  explicit Halver(Program program) : program_(std::move(program)), producers_(program_.producers()) {}

  Program run() && {
    for (ProgramInput& input : program_.inputs) {
      if (input.state && input.state->dtype != program_.values[input.value].type.dtype) halve(input);
    }
    std::vector<Node> nodes;
    for (size_t index = 0; index < program_.nodes.size(); ++index) {
      std::ranges::move(before_[index], std::back_inserter(nodes));
      nodes.push_back(std::move(program_.nodes[index]));
    }
    program_.nodes = std::move(nodes);
    return std::move(program_);
  }

 private:
  void halve(ProgramInput& input) {
    const size_t sink = program_.sink_of(*input.state);
    const ValueId next = program_.nodes[sink].inputs[0];
    const std::vector<size_t> moves = find_moves(input.value, next);
    input.value = compute_in_half(producers_[input.value].value());
    if (input.state->is_in_branches) return;
    for (const size_t index : moves) compute_in_half(index);
    program_.nodes[sink].inputs[0] = half_of(next, sink);
  }

  /// The nodes from the state to its next value, if they all just move elements. Otherwise none.
  std::vector<size_t> find_moves(ValueId state, ValueId next) const {
    std::vector<size_t> moves;
    for (ValueId id = next; id != state; id = program_.nodes[moves.front()].inputs[0]) {
      moves.insert(moves.begin(), producers_[id].value());
      if (!only_moves_elements(program_.nodes[moves.front()])) return {};
    }
    return moves;
  }

  ValueId add_half(ValueId id) {
    const Value wide = program_.values[id];
    const ValueId half = program_.add_value({dtype::Float16(), wide.type.shape}, wide.name);
    program_.values[half].most_shape = wide.most_shape;
    return half;
  }

  Node cast(ValueId from, ValueId to) const {
    opr::Formula formula;
    formula.cast(formula.input(0, program_.values[from].type.dtype), program_.values[to].type.dtype);
    return {.op = std::make_shared<const opr::ElementwiseOp>(std::move(formula)),
            .inputs = {from},
            .outputs = {to},
            .name = program_.values[to].name + ":cast"};
  }

  ValueId half_of(ValueId id, size_t reader) {
    if (const auto known = halves_.find(id); known != halves_.end()) return known->second;
    const ValueId half = add_half(id);
    before_[reader].push_back(cast(id, half));
    return half;
  }

  /// Has the node work on halves, and gives its new result. A cast of that result takes the node's place.
  ValueId compute_in_half(size_t index) {
    Node node = program_.nodes[index];
    const ValueId wide = node.outputs[0];
    for (ValueId& id : node.inputs) {
      if (program_.values[id].type.dtype == dtype::Float32()) id = half_of(id, index);
    }
    const ValueId half = node.outputs[0] = halves_[wide] = add_half(wide);
    if (as<Source>(node.op)) std::swap(program_.values[half].flags, program_.values[wide].flags);
    before_[index].push_back(std::move(node));
    program_.nodes[index] = cast(half, wide);
    return half;
  }

  Program program_;
  std::vector<std::optional<size_t>> producers_;
  /// By node, those that are added in front of it.
  std::map<size_t, std::vector<Node>> before_;
  /// The halves that values are widened from.
  std::map<ValueId, ValueId> halves_;
};

}  // namespace

Program halve_state(Program program) { return Halver(std::move(program)).run(); }

}  // namespace inlay::plan
