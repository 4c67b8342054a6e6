#include "inlay/exec/input_shapes.h"

#include <algorithm>
#include <utility>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"

namespace inlay::exec {
namespace {

std::optional<int64_t> try_to_evaluate(const Dim& dim, const DimValues& values) {
  std::set<std::string> symbols;
  collect_symbols(dim, symbols);
  const auto has_value = [&](const std::string& symbol) { return values.find(symbol).has_value(); };
  if (dim.is_unknown() || !std::ranges::all_of(symbols, has_value)) return std::nullopt;
  return dim.evaluate(values);
}

}  // namespace

std::set<std::string> symbols_of(const std::optional<Dims>& shape) {
  std::set<std::string> symbols;
  for (const Dim& extent : shape.value_or(Dims())) collect_symbols(extent, symbols);
  return symbols;
}

std::string quoted_list(const std::set<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += fmt::format("{}'{}'", text.empty() ? "" : ", ", name);
  return text;
}

Dim with_bounds(const Dim& extent, const Signature& signature) {
  return substitute(extent, [&](const std::string& name) {
    if (const auto fixed = signature.fixed_dims.find(name); fixed != signature.fixed_dims.end())
      return Dim(fixed->second);
    return signature.max_dims.contains(name) ? DimRule(name, signature).symbol() : Dim::symbol(name);
  });
}

InputShapes::InputShapes(const Signature& signature)
    : signature_(signature), inputs_(signature.inputs), fixed_(signature.fixed_dims) {
  derive_rules();
}

bool InputShapes::add_rule(size_t input, size_t axis, std::set<std::string>& known) {
  const Dim& extent = (*declared(input))[axis];
  std::set<std::string> open;
  collect_symbols(extent, open);
  std::erase_if(open, [&](const std::string& symbol) { return known.contains(symbol); });
  const auto linear = open.size() == 1 ? as_linear(extent, *open.begin()) : std::nullopt;
  if (!linear) return false;
  Rule rule{*open.begin(), input, axis, linear->first, linear->second, DimRule(*open.begin(), signature_)};
  rule.replans = !rule.allowed.highest() && inputs_[input].replans;
  known.insert(rule.symbol);
  rules_.push_back(std::move(rule));
  return true;
}

void InputShapes::derive_rules() {
  std::set<std::string> known;
  for (const auto& [name, value] : fixed_) known.insert(name);
  // A state tells its own length, so that it is a mask of the wrong length that gets the blame.
  std::vector<bool> is_asked_last(inputs_.size());
  for (const Signature::State& state : signature_.states) {
    is_asked_last[state.input] = true;
    if (state.growing_axis && add_rule(state.input, *state.growing_axis, known)) rules_.back().grows = true;
  }
  // A state, or an input that may be empty, is asked only for the dims that no other has.
  for (bool progress = true, asks_all = false; progress || !std::exchange(asks_all, true);) {
    progress = false;
    for (size_t input = 0; input < inputs_.size(); ++input) {
      if ((inputs_[input].may_be_empty || is_asked_last[input]) && !asks_all) continue;
      for (size_t axis = 0; declared(input) && axis < declared(input)->size(); ++axis) {
        progress = add_rule(input, axis, known) || progress;
      }
    }
  }
  for (size_t input = 0; input < inputs_.size(); ++input) {
    for (const std::string& symbol : symbols_of(declared(input))) {
      if (known.contains(symbol)) continue;
      fail("dim '{}' of input '{}' cannot be worked out from the inputs' extents; fix it", symbol,
           inputs_[input].name);
    }
  }
}

bool InputShapes::can_plan(InputTensors tensors) const {
  return std::ranges::none_of(rules_, &Rule::replans) ||
         std::ranges::all_of(rules_, [&](const Rule& rule) { return tensors[rule.input] != nullptr; });
}

void InputShapes::check_type(size_t input, const TensorND& tensor) const {
  const DType dtype = inputs_[input].dtype;
  if (tensor.dtype() != dtype) {
    fail("input '{}' must be {}, not {}", inputs_[input].name, dtype.name(), tensor.dtype().name());
  }
  if (declared(input) && tensor.shape().ndim != declared(input)->size()) {
    fail("input '{}' must have the shape {}, of rank {}, not {}", inputs_[input].name,
         to_string(*declared(input)), declared(input)->size(), tensor.shape().to_string());
  }
}

void InputShapes::check_extents(size_t input, const TensorND& tensor, const DimValues& values) const {
  if (inputs_[input].may_be_empty && tensor.empty()) return;
  for (size_t axis = 0; declared(input) && axis < declared(input)->size(); ++axis) {
    const Dim& extent = (*declared(input))[axis];
    const int64_t wanted = extent.evaluate(values);
    if (tensor.shape().extent(axis) == wanted) continue;
    fail("input '{}' has the shape {}, but its axis {} must be {}{}", inputs_[input].name,
         tensor.shape().to_string(), axis, extent.is_constant() ? "" : extent.to_string() + " = ", wanted);
  }
}

void InputShapes::apply(const Rule& rule, const TensorND& tensor, DimValues& values) const {
  check_type(rule.input, tensor);
  const int64_t value =
      floor_div(Dim(tensor.shape(rule.axis)) - rule.rest.evaluate(values), rule.factor).value();
  if (!rule.allowed.allows(value)) {
    fail("input '{}' has the shape {}, which makes dim '{}' {}, {}", inputs_[rule.input].name,
         tensor.shape().to_string(), rule.symbol, value, rule.allowed.objection(value));
  }
  values.set(rule.symbol, value);
}

void InputShapes::solve(InputTensors tensors, DimValues& values) const {
  for (const auto& [name, value] : fixed_) values.set(name, value);
  for (const Rule& rule : rules_) {
    if (tensors[rule.input]) apply(rule, *tensors[rule.input], values);
  }
}

DimValues InputShapes::solve_for_first_state(InputTensors tensors) const {
  DimValues values;
  for (const auto& [name, value] : fixed_) values.set(name, value);
  for (const Rule& rule : rules_) {
    if (!try_to_evaluate(rule.rest, values)) continue;
    if (tensors[rule.input]) {
      apply(rule, *tensors[rule.input], values);
    } else if (rule.grows) {
      values.set(rule.symbol, 0);
    }
  }
  return values;
}

TensorShape InputShapes::first_shape(const Signature::State& state, const DimValues& values) const {
  Dims shape = declared(state.input).value();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::optional<int64_t> extent = axis == state.growing_axis ? 0 : try_to_evaluate(shape[axis], values);
    if (!extent) extent = try_to_evaluate(state.first_shape[axis], values);
    shape[axis] = extent.value_or(1);
  }
  return evaluate_shape(shape);
}

void InputShapes::solve_for_plan(InputTensors tensors, DimValues& values) const {
  if (std::ranges::none_of(rules_, &Rule::replans)) return;
  std::set<std::string> unset;
  for (const Rule& rule : rules_) {
    if (rule.replans && !tensors[rule.input]) unset.insert(rule.symbol);
  }
  if (!unset.empty()) {
    fail("nothing sets the dim{} {}: give a value, a bound or the inputs", unset.size() > 1 ? "s" : "",
         quoted_list(unset));
  }
  solve(tensors, values);
}

void InputShapes::solve_for_run(InputTensors tensors, DimValues& values) const {
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (!tensors[input]) fail("input '{}' has no tensor; give it one with bind_input", inputs_[input].name);
    check_type(input, *tensors[input]);
  }
  solve(tensors, values);
  for (size_t input = 0; input < inputs_.size(); ++input) check_extents(input, *tensors[input], values);
}

void InputShapes::write_key(InputTensors tensors, const DimValues& values, bool fixes_all,
                            std::vector<int64_t>& key) const {
  key.assign(1, fixes_all ? 1 : 0);
  for (const Rule& rule : rules_) {
    if (rule.replans || fixes_all) key.push_back(*values.find(rule.symbol));
  }
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (declared(input)) continue;
    const TensorShape& shape = tensors[input]->shape();
    key.push_back(static_cast<int64_t>(shape.ndim));
    key.insert(key.end(), shape.shape, shape.shape + shape.ndim);
  }
}

std::vector<std::string> InputShapes::free_dims() const {
  std::vector<std::string> names;
  for (const Rule& rule : rules_) {
    if (rule.replans) names.push_back(rule.symbol);
  }
  return names;
}

std::map<std::string, int64_t> InputShapes::planned_dims(const DimValues& values, bool fixes_all) const {
  std::map<std::string, int64_t> dims = fixed_;
  for (const Rule& rule : rules_) {
    if (rule.replans || fixes_all) dims[rule.symbol] = *values.find(rule.symbol);
  }
  return dims;
}

void InputShapes::blame_dims(const InvalidArgument& error, const DimValues& values) const {
  std::string text;
  const auto separator = [&] { return text.empty() ? "" : ", "; };
  for (const auto& [name, value] : fixed_) text += fmt::format("{}{} = {}", separator(), name, value);
  for (const Rule& rule : rules_) {
    const std::optional<int64_t> value = values.find(rule.symbol);
    if (!value) continue;
    text += fmt::format("{}{} = {} (input '{}', axis {})", separator(), rule.symbol, *value,
                        inputs_[rule.input].name, rule.axis);
  }
  fail("{}{}{}", error.what(), text.empty() ? "" : "; the dims are ", text);
}

}  // namespace inlay::exec
