#include "inlay/rewrite/slice_in_branches.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/inference.h"
#include "inlay/opr/control_op.h"
#include "inlay/opr/elementwise_op.h"

namespace inlay::rewrite {
namespace {

/// A subtensor whose indices are numbers, which mean the same in any body.
bool is_fixed_slice(const Program& program, const Node& node) {
  const auto is_number = [&](ValueId id) {
    const std::optional<Dims>& values = program.values[id].type.values;
    return values && all_constant(*values);
  };
  return as<BuiltinOperator>(node.op) && node.op->name() == "subtensor" && !node.comp_node.valid() &&
         std::ranges::all_of(std::span(node.inputs).subspan(1), is_number);
}

/// The branch with `slice`, which is a node of `outer`, after one of its results.
Program with_sliced_result(Program branch, size_t result, const Program& outer, Node slice) {
  auto sink = std::ranges::find_if(branch.nodes, [&](const Node& node) {
    const SinkOp* const op = as_sink(node, SinkOp::Kind::kCallerBuffer);
    return op && op->index() == result;
  });
  std::vector<Node> added;
  slice.inputs[0] = sink->inputs[0];
  for (ValueId& id : std::span(slice.inputs).subspan(1)) {
    const VarType& index = outer.values[id].type;
    const auto source = std::make_shared<const DimValuesOp>(VarType{index.dtype, index.shape, index.values});
    id = branch.add_value(index, slice.name + ":index");
    branch.values[id].flags = source->output_flags(0);
    added.push_back({.op = source, .outputs = {id}, .name = slice.name});
  }
  const Inferred inferred = infer_outputs(*slice.op, branch.types_of(slice.inputs), slice.name);
  sink->inputs = slice.outputs = {branch.add_value(inferred.outputs[0], slice.name)};
  added.push_back(std::move(slice));
  branch.nodes.insert(
      std::ranges::find_if(branch.nodes, [](const Node& node) { return as<SinkOp>(node.op); }), added.begin(),
      added.end());
  return slice_in_branches(std::move(branch));
}

class SliceMover {
 public:
  explicit SliceMover(Program program)
      : program_(std::move(program)), producers_(program_.producers()), uses_(program_.values.size()) {
    // Uses of the shape alone count too, since the shape changes.
    for (const Node& node : program_.nodes) {
      for (const ValueId id : node.inputs) ++uses_[id];
    }
  }

  Program run() && {
    for (Node& node : program_.nodes) {
      if (as_sink(node, SinkOp::Kind::kCallerBuffer)) move_slice_before(node);
    }
    std::erase_if(program_.nodes, [](const Node& node) { return !node.op; });
    return std::move(program_);
  }

 private:
  /// Null unless the value has one use, and may change.
  Node* private_producer(ValueId id) {
    const bool may_change = uses_[id] == 1 && may_be_fused_away(program_.values[id]);
    return may_change && producers_[id] ? &program_.nodes[*producers_[id]] : nullptr;
  }

  void move_slice_before(Node& sink) {
    Node* const slice = private_producer(sink.inputs[0]);
    if (!slice || !is_fixed_slice(program_, *slice)) return;
    // Casts and the like may stand between the two.
    std::vector<ValueId> path{slice->inputs[0]};
    Node* maker = private_producer(path.back());
    while (maker && as<opr::ElementwiseOp>(maker->op) && maker->inputs.size() == 1) {
      path.push_back(maker->inputs[0]);
      maker = private_producer(path.back());
    }
    const auto* const op = maker ? as<opr::ControlOp>(maker->op) : nullptr;
    if (!op || op->form().kind != ControlKind::kIf) return;

    for (const ValueId id : path) {
      VarType& type = program_.values[id].type;
      type = {type.dtype, program_.values[sink.inputs[0]].type.shape};
    }
    const auto result =
        static_cast<size_t>(std::ranges::find(maker->outputs, path.back()) - maker->outputs.begin());
    opr::ControlOp::Form form = op->form();
    form.outputs[result] = program_.values[path.back()].type;
    std::vector<opr::Body> branches = op->bodies();
    for (opr::Body& branch : branches) {
      if (!branch.program) continue;
      branch.program =
          std::make_shared<const Program>(with_sliced_result(*branch.program, result, program_, *slice));
    }
    maker->op = std::make_shared<const opr::ControlOp>(std::move(form), std::move(branches));
    sink.inputs[0] = path.front();
    slice->op = nullptr;
  }

  Program program_;
  std::vector<std::optional<size_t>> producers_;
  std::vector<size_t> uses_;
};

}  // namespace

Program slice_in_branches(Program program) { return SliceMover(std::move(program)).run(); }

}  // namespace inlay::rewrite
