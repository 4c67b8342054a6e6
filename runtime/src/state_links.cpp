#include "state_links.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/exec/input_shapes.h"
#include "inlay/opr/concat_op.h"
#include "inlay/opr/control_op.h"

namespace inlay {
namespace {

using Names = std::set<std::string>;

/// What the `*` stands for, which is nothing in a pattern without one. Absent if the name does not match.
std::optional<std::string_view> match(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos)
    return name == pattern ? std::optional(std::string_view()) : std::nullopt;
  if (name.size() + 1 < pattern.size() || !name.starts_with(pattern.substr(0, star)) ||
      !name.ends_with(pattern.substr(star + 1)))
    return std::nullopt;
  return name.substr(star, name.size() + 1 - pattern.size());
}

std::string some_names(const std::vector<NamedVar>& vars) {
  constexpr size_t kMost = 6;
  std::string text;
  for (const NamedVar& named : std::span(vars).first(std::min(vars.size(), kMost)))
    text += fmt::format("{}'{}'", text.empty() ? "" : ", ", named.name);
  return vars.empty()          ? "none"
         : vars.size() > kMost ? fmt::format("{} and {} more", text, vars.size() - kMost)
                               : text;
}

void check_types(const NamedVar& output, const NamedVar& input) {
  const auto* const source = as<InputSource>(input.var.node()->owner_opr()->op());
  if (!source || source->param().on_device || !source->param().declared_shape)
    fail("'{}' cannot be state: it is no host input with a declared shape", input.name);
  const VarType& next = output.var.node()->type();
  const VarType& kept = input.var.node()->type();
  const auto may_be_equal = [](const Dim& a, const Dim& b) {
    return !a.is_constant() || !b.is_constant() || a == b;
  };
  if (next.dtype != kept.dtype || !std::ranges::equal(next.shape, kept.shape, may_be_equal)) {
    fail("output '{}' cannot be the next value of input '{}': it is {}, not {}", output.name, input.name,
         next.to_string(), kept.to_string());
  }
}

/// The symbols of the extents along which the concats that lead to these values join, in bodies too.
void collect_joined_symbols(const Program& program, const std::vector<ValueId>& results, Names& symbols) {
  std::vector<bool> leads(program.values.size());
  for (const ValueId id : results) leads[id] = true;
  for (const Node& node : std::views::reverse(program.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return bool(leads[id]); })) continue;
    for (const ValueId id : node.inputs) leads[id] = true;
    if (const auto* const concat = as<opr::ConcatOp>(node.op)) {
      for (const ValueId id : node.inputs)
        collect_symbols(program.values[id].type.shape[concat->axis()], symbols);
    } else if (const auto* const control = as<opr::ControlOp>(node.op)) {
      for (const opr::Body& body : control->bodies()) {
        if (body.program) collect_joined_symbols(*body.program, body.program->outputs(), symbols);
      }
    }
  }
}

/// The value's shape, or those that the branches give it. One that is always empty stands for no shape.
void collect_shapes(const Program& program, ValueId id, std::vector<Dims>& shapes) {
  const Dims& shape = program.values[id].type.shape;
  const auto makes = [&](const Node& node) { return std::ranges::count(node.outputs, id) > 0; };
  const auto node = any_unknown(shape) ? std::ranges::find_if(program.nodes, makes) : program.nodes.end();
  const auto* const op = node == program.nodes.end() ? nullptr : as<opr::ControlOp>(node->op);
  if (!op || op->form().kind != ControlKind::kIf) {
    if (std::ranges::count(shape, Dim(0)) == 0) shapes.push_back(shape);
    return;
  }
  const auto output = static_cast<size_t>(std::ranges::find(node->outputs, id) - node->outputs.begin());
  for (const opr::Body& body : op->bodies()) {
    if (body.program) collect_shapes(*body.program, body.program->outputs()[output], shapes);
  }
}

bool grows(const Dim& extent, const Dim& next, const Names& joined) {
  if (next == extent) return false;
  return std::ranges::any_of(exec::symbols_of(Dims{extent}), [&](const std::string& symbol) {
    return joined.contains(symbol) ||
           (!next.is_unknown() && as_linear(next, symbol) && as_linear(next, symbol)->first > 0);
  });
}

exec::Signature::State describe(size_t input, const Dims& shape, const std::vector<Dims>& next_shapes,
                                const Names& joined) {
  exec::Signature::State state{.input = input, .first_shape = Dims(shape.size(), Dim::unknown())};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const Dims& next : next_shapes) {
      if (!state.growing_axis && grows(shape[axis], next[axis], joined)) state.growing_axis = axis;
      if (next[axis] != shape[axis] && !next[axis].is_unknown()) state.first_shape[axis] = next[axis];
    }
  }
  return state;
}

void check_capacity(const std::string& name, const Dim& extent, const exec::Signature& signature) {
  for (const std::string& symbol : exec::symbols_of(Dims{extent})) {
    if (signature.max_dims.contains(symbol) && !signature.fixed_dims.contains(symbol)) continue;
    fail(
        "state '{0}' grows along the dim '{1}', which needs a bound{2} as its capacity: give it one in "
        "max_dims, "
        "or with --max {1}=N",
        name, symbol, signature.fixed_dims.contains(symbol) ? ", not a fixed value," : "");
  }
}

}  // namespace

std::vector<StateLink> link_states(const std::map<std::string, std::string>& patterns,
                                   const std::vector<NamedVar>& inputs,
                                   const std::vector<NamedVar>& outputs) {
  std::map<size_t, size_t> output_of_input;
  for (const auto& [from, to] : patterns) {
    const auto stars = std::ranges::count(from, '*');
    if (stars > 1 || std::ranges::count(to, '*') != stars)
      fail("the state '{}={}' must have one * on both sides, or none", from, to);
    bool has_match = false;
    for (size_t output = 0; output < outputs.size(); ++output) {
      const std::optional<std::string_view> middle = match(from, outputs[output].name);
      if (!middle) continue;
      has_match = true;
      const std::string name = stars == 0 ? to : std::string(to).replace(to.find('*'), 1, *middle);
      const auto input = std::ranges::find(inputs, name, &NamedVar::name);
      if (input == inputs.end()) {
        fail("the state '{}={}': output '{}' has no input '{}'; the inputs are {}", from, to,
             outputs[output].name, name, some_names(inputs));
      }
      check_types(outputs[output], *input);
      // One var may be listed under several names.
      const auto place =
          std::ranges::find(inputs, input->var.node(), [](const NamedVar& each) { return each.var.node(); });
      const size_t first = output_of_input.try_emplace(place - inputs.begin(), output).first->second;
      if (outputs[first].name != outputs[output].name)
        fail("both '{}' and '{}' are to be the next value of '{}'", outputs[first].name, outputs[output].name,
             name);
    }
    if (!has_match)
      fail("the state '{}={}' matches no output; the outputs are {}", from, to, some_names(outputs));
  }
  std::vector<StateLink> links;
  for (const auto& [input, output] : output_of_input) links.push_back({output, input});
  return links;
}

void describe_states(Program& program, exec::Signature& signature, bool as_float16) {
  for (size_t place = 0; place < program.inputs.size(); ++place) {
    ProgramInput& input = program.inputs[place];
    if (!input.state || input.source->param().on_device) continue;
    const ValueId next = program.nodes[program.sink_of(*input.state)].inputs[0];
    Names joined;
    collect_joined_symbols(program, {next}, joined);
    std::vector<Dims> next_shapes;
    collect_shapes(program, next, next_shapes);
    const Dims& shape = input.source->param().declared_shape.value();
    const exec::Signature::State state = describe(place, shape, next_shapes, joined);
    if (state.growing_axis) check_capacity(input.name, shape[*state.growing_axis], signature);
    input.state->growing_axis = state.growing_axis;
    if (as_float16 && input.state->dtype == dtype::Float32()) input.state->dtype = dtype::Float16();
    signature.inputs[place].dtype = input.state->dtype;
    signature.inputs[place].may_be_empty = false;
    signature.states.resize(std::max(signature.states.size(), input.state->index + 1));
    signature.states[input.state->index] = state;
  }
}

}  // namespace inlay
