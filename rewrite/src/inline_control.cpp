// Replaces a branch by the body that it takes, and a loop by a copy of its body for each iteration.

#include <algorithm>

#include "fold_control.h"
#include "inlay/core/fail.h"
#include "inlay/opr/concat_op.h"

namespace inlay::rewrite {
namespace {

/// A longer loop keeps its one body, whose plan is smaller and made sooner.
constexpr size_t kMostUnrolledNodes = 2048;
/// A loop whose carried shapes change has its tensors in the arena only if it is unrolled.
constexpr size_t kMostUnrolledNodesOfGrowingLoop = 32768;
/// After so many nodes in bodies no more loops are tried.
constexpr size_t kMostTriedNodes = 500'000;

class Inliner {
 public:
  Inliner(Folding& folding, const Node& node)
      : folding_(folding), program_(folding.program()), node_(node), op_(*as<opr::ControlOp>(node.op)) {}

  bool take_branch() {
    const std::optional<int64_t> condition = value_of(node_.inputs[0]);
    if (!condition) return false;
    const opr::Body& body = op_.bodies()[*condition ? 0 : 1];
    if (!body.call.failure.empty()) fail("if '{}': {}", node_.name, body.call.failure);
    if (!body.call.symbols.empty()) return false;
    give_outputs(call(body, arguments()));
    return true;
  }

  bool unroll() {
    const opr::Body& body = op_.bodies()[0];
    const std::optional<int64_t> trip_count = value_of(node_.inputs[kTripCount]);
    if (!trip_count || !body.program || !body.call.symbols.empty() || folding_.body_nodes() > kMostTriedNodes)
      return false;
    if (!op_.form().padded_outputs.empty()) return false;
    const size_t carried = op_.form().carried;
    const bool grows =
        !std::ranges::all_of(std::span(op_.form().outputs).first(carried), &VarType::has_known_shape);
    const size_t budget = grows ? kMostUnrolledNodesOfGrowingLoop : kMostUnrolledNodes;
    if (!may_break(body) && *trip_count > static_cast<int64_t>(budget / body.program->nodes.size()))
      return false;

    const Folding::Mark start{program_.values.size(), program_.nodes.size(), program_.requirements.size()};
    if (std::optional<std::vector<ValueId>> results =
            iterate(body, *trip_count, folding_.body_nodes() + budget)) {
      give_outputs(*results);
      return true;
    }
    folding_.roll_back(start);
    return false;
  }

 private:
  std::optional<int64_t> value_of(ValueId id) const {
    const std::optional<Dims>& values = program_.values[id].type.values;
    return values && values->front().is_constant() ? std::optional(values->front().value()) : std::nullopt;
  }

  bool may_break(const opr::Body& body) const {
    const auto input =
        std::ranges::find(body.program->inputs, body.program->outputs()[0], &ProgramInput::value);
    if (input == body.program->inputs.end()) return true;
    const size_t place = body.call.arguments[static_cast<size_t>(input - body.program->inputs.begin())];
    return place < kFirstCarried + op_.form().carried || value_of(node_.inputs[place]) != 1;
  }

  ValueId add(OperatorPtr op, std::vector<ValueId> inputs, VarType type, const std::string& name) {
    const ValueId id = program_.add_value(std::move(type), name);
    program_.values[id].flags = op->output_flags(0);
    folding_.add({{.op = std::move(op), .inputs = std::move(inputs), .outputs = {id}, .name = name}});
    return id;
  }

  ValueId add_number(int64_t number) {
    const VarType type{dtype::Int64(), {}, Dims{number}};
    return add(std::make_shared<const DimValuesOp>(type), {}, type, node_.name + ":iteration");
  }

  /// The node's inputs. An encoded weight among them gets a source, as it would have beside its product.
  std::vector<ValueId> arguments() {
    std::vector<ValueId> ids = node_.inputs;
    for (ValueId& id : ids) {
      const Value value = program_.values[id];
      if (value.type.constant && !folding_.is_source(id) && is_constant_in_bodies(folding_, id))
        id = add(std::make_shared<const ConstantSource>(value.type.constant), {}, value.type, value.name);
    }
    return ids;
  }

  /// Appends the body's nodes, and returns its results.
  std::vector<ValueId> call(const opr::Body& body, const std::vector<ValueId>& arguments) {
    const Program& inner = *body.program;
    folding_.body_nodes() += inner.nodes.size();
    const size_t first = program_.values.size();
    program_.values.insert(program_.values.end(), inner.values.begin(), inner.values.end());
    for (size_t i = 0; i < inner.inputs.size(); ++i)
      redirect(first + inner.inputs[i].value, arguments[body.call.arguments[i]]);
    std::vector<Node> nodes;
    for (Node node : inner.nodes) {
      if (as<InputSource>(node.op) || as<SinkOp>(node.op)) continue;
      for (ValueId& id : node.inputs) id = folding_.redirected(id + first);
      for (ValueId& id : node.outputs) id += first;
      nodes.push_back(std::move(node));
    }
    folding_.add(std::move(nodes));
    std::vector<ValueId> results = inner.outputs();
    for (ValueId& id : results) id = folding_.redirected(id + first);
    return results;
  }

  void redirect(ValueId from, ValueId to) {
    const Value& built = program_.values[from];
    const VarType& type = program_.values[to].type;
    if (built.type.rank() != type.rank()) {
      fail("{} '{}' was built for rank {}, but '{}' now has the shape {}", op_.name(), node_.name,
           built.type.rank(), built.name, to_string(type.shape));
    }
    folding_.redirect(from, to);
  }

  /// The loop's outputs. Absent if a condition is not known, or if the nodes in bodies pass `most_nodes`.
  std::optional<std::vector<ValueId>> iterate(const opr::Body& body, int64_t trip_count, size_t most_nodes) {
    const auto carried = static_cast<ptrdiff_t>(op_.form().carried);
    std::vector<ValueId> ids = arguments();
    std::vector<std::vector<ValueId>> stacks(node_.outputs.size() - op_.form().carried - 1);
    int64_t count = 0;
    for (; count < trip_count && value_of(ids[kWhileCondition]) != 0; ++count) {
      if (!value_of(ids[kWhileCondition]) || folding_.body_nodes() > most_nodes) return std::nullopt;
      ids[kTripCount] = add_number(count);
      const std::vector<ValueId> results = call(body, ids);
      std::copy_n(results.begin(), 1 + carried, ids.begin() + kWhileCondition);
      for (size_t i = 0; i < stacks.size(); ++i) {
        const ValueId row = results[1 + op_.form().carried + i];
        stacks[i].push_back(
            add(std::make_shared<const opr::AddAxisOp>(), {row}, stack_type(i), node_.name + ":row"));
      }
    }
    // An empty stack has no rows to take its shape from.
    if (count == 0 && !stacks.empty()) return std::nullopt;
    std::vector<ValueId> outputs(ids.begin() + kFirstCarried, ids.begin() + kFirstCarried + carried);
    for (size_t i = 0; i < stacks.size(); ++i) {
      const std::string name = program_.values[node_.outputs[outputs.size()]].name;
      outputs.push_back(add(std::make_shared<const opr::ConcatOp>(0, false), stacks[i], stack_type(i), name));
    }
    outputs.push_back(add_number(count));
    return outputs;
  }

  const VarType& stack_type(size_t index) const { return op_.form().outputs[op_.form().carried + index]; }

  void give_outputs(const std::vector<ValueId>& results) {
    for (size_t i = 0; i < results.size(); ++i) {
      const ValueId output = node_.outputs[i];
      if (may_be_fused_away(program_.values[output]) && !node_.comp_node.valid()) {
        redirect(output, results[i]);
        continue;
      }
      Node copy = node_;
      copy.op = std::make_shared<const CopyOp>(CopyOp::Param{.inserted = true});
      copy.inputs = {results[i]};
      copy.outputs = {output};
      folding_.add({std::move(copy)});
    }
  }

  Folding& folding_;
  Program& program_;
  const Node& node_;
  const opr::ControlOp& op_;
};

}  // namespace

bool inline_control(Folding& folding, const Node& node) {
  Inliner inliner(folding, node);
  return as<opr::ControlOp>(node.op)->form().kind == ControlKind::kIf ? inliner.take_branch()
                                                                      : inliner.unroll();
}

}  // namespace inlay::rewrite
