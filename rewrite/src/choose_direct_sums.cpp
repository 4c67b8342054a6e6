#include "inlay/rewrite/choose_direct_sums.h"

#include <algorithm>

#include "editor.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/stored_constant.h"
#include "inlay/opr/control_op.h"
#include "inlay/opr/conv_op.h"

namespace inlay::rewrite {
namespace {

using enum opr::Elemwise::Mode;

bool has_jumps(const opr::Formula::Term& term) {
  constexpr opr::Mode kJumping[] = {SIGN, CEIL, FLOOR, ROUND, FLOOR_DIV, MOD, FMOD};
  return term.kind == opr::Formula::Term::Kind::kApply && std::ranges::count(kJumping, term.mode) > 0;
}

class JumpFinder {
 public:
  explicit JumpFinder(const Program& program)
      : program_(program), producers_(program.producers()), readers_(program.readers()) {}

  /// Whether the least change of a float input can change the node's result by much.
  bool jumps(const Node& node) const {
    const auto* elementwise = as<opr::ElementwiseOp>(node.op);
    if (elementwise && std::ranges::any_of(elementwise->formula().terms, has_jumps)) return true;
    const auto is_discrete = [&](ValueId id) { return !program_.values[id].type.dtype.is_float(); };
    return std::ranges::any_of(node.outputs, is_discrete) && !is_kink(node);
  }

 private:
  /// A test of x against 0 that only chooses between functions which meet there, as a leaky ReLU's does.
  bool is_kink(const Node& test) const {
    const std::optional<opr::Mode> mode = single_mode(&test);
    if ((mode != LT && mode != LEQ) || is_zero(test.inputs[0]) == is_zero(test.inputs[1])) return false;
    const ValueId x = test.inputs[is_zero(test.inputs[0]) ? 1 : 0];
    return std::ranges::all_of(readers_[test.outputs[0]], [&](size_t reader) {
      const Node& choice = program_.nodes[reader];
      return single_mode(&choice) == WHERE && vanishes_with(choice.inputs[1], x) &&
             vanishes_with(choice.inputs[2], x);
    });
  }

  bool is_zero(ValueId id) const {
    const VarType& type = program_.values[id].type;
    const auto data = type.constant && product(type.shape) == 1 ? try_load(*type.constant) : std::nullopt;
    return data && load_real(data->raw_ptr(), type.dtype) == 0;
  }

  /// Whether the value is 0 wherever x is.
  bool vanishes_with(ValueId id, ValueId x, int depth = 4) const {
    if (id == x || is_zero(id)) return true;
    const Node* const maker = depth > 0 && producers_[id] ? &program_.nodes[*producers_[id]] : nullptr;
    const std::optional<opr::Mode> mode = single_mode(maker);
    const auto vanishes = [&](ValueId input) { return vanishes_with(input, x, depth - 1); };
    if (mode == MUL) return std::ranges::any_of(maker->inputs, vanishes);
    if (mode == MIN || mode == MAX || mode == ADD) return std::ranges::all_of(maker->inputs, vanishes);
    return (mode == TRUE_DIV || mode == EXPM1 || mode == RELU) && vanishes(maker->inputs[0]);
  }

  const Program& program_;
  std::vector<std::optional<size_t>> producers_;
  std::vector<std::vector<size_t>> readers_;
};

/// Returns whether a body tests one of its inputs.
bool mark_bodies(Node& node, bool everywhere, bool are_outputs_tested);

/// Returns whether the program tests one of its inputs.
bool mark(Program& program, bool everywhere, bool are_outputs_tested) {
  const JumpFinder finder(program);
  std::vector<bool> is_tested(program.values.size());
  for (auto node = program.nodes.rbegin(); node != program.nodes.rend(); ++node) {
    bool has_tested_result =
        node->outputs.empty() ? are_outputs_tested
                              : std::ranges::any_of(node->outputs, [&](ValueId id) { return is_tested[id]; });
    const bool has_bodies = as<opr::ControlOp>(node->op) != nullptr;
    if (has_bodies) has_tested_result = mark_bodies(*node, everywhere, has_tested_result);
    if (const auto* conv = as<opr::ConvOp>(node->op);
        conv && !conv->is_integer() && (has_tested_result || everywhere)) {
      opr::ConvOp::Param param = conv->param();
      param.sums_directly = true;
      node->op = std::make_shared<const opr::ConvOp>(std::move(param));
    }
    // Going further back would slow down every network that ends in a threshold.
    if (as<opr::ProductOp>(node->op) || !(has_tested_result || (!has_bodies && finder.jumps(*node))))
      continue;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const ValueId input = node->inputs[i];
      if (node->op->input_use(i) != InputUse::kShape && program.values[input].type.dtype.is_float())
        is_tested[input] = true;
    }
  }
  return std::ranges::any_of(program.inputs,
                             [&](const ProgramInput& input) { return is_tested[input.value]; });
}

bool mark_bodies(Node& node, bool everywhere, bool are_outputs_tested) {
  const opr::ControlOp& op = *as<opr::ControlOp>(node.op);
  std::vector<opr::Body> bodies = op.bodies();
  bool tests_input = false;
  for (opr::Body& body : bodies) {
    if (!body.program) continue;
    Program program = *body.program;
    tests_input = mark(program, everywhere, are_outputs_tested) || tests_input;
    body.program = std::make_shared<const Program>(std::move(program));
  }
  node.op = std::make_shared<const opr::ControlOp>(op.form(), std::move(bodies));
  return tests_input;
}

}  // namespace

Program choose_direct_sums(Program program, bool everywhere) {
  const auto may_convolve = [](const Node& node) {
    return as<opr::ConvOp>(node.op) || as<opr::ControlOp>(node.op);
  };
  if (std::ranges::any_of(program.nodes, may_convolve)) mark(program, everywhere, false);
  return program;
}

}  // namespace inlay::rewrite
