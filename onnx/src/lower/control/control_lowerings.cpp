// If, Loop and Scan.

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/control_op.h"
#include "inlay/opr/io.h"
#include "inlay/opr/views.h"
#include "lower/compose.h"
#include "lower/lowering.h"
#include "sequence.h"

namespace inlay::onnx {
namespace {

/// Takes operands through an operator of ours, which knows only vars.
class Passage {
 public:
  /// Every call must have operands of the same kinds.
  SymbolVarArray to_vars(std::span<const Operand> operands) {
    if (!kinds_) kinds_.emplace(operands.size());
    if (operands.size() != kinds_->size())
      fail("it has {} values in one place, and {} in another", kinds_->size(), operands.size());
    SymbolVarArray vars;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Operand& operand = operands[i];
      std::optional<Kind>& kind = (*kinds_)[i];
      if (!kind) kind = {operand.sequence != nullptr, operand.sub_byte};
      if (kind->is_sequence != (operand.sequence != nullptr) || kind->sub_byte != operand.sub_byte)
        fail("its value {} is of two types", i);
      if (!operand.sequence) {
        vars.push_back(operand.tensor);
        continue;
      }
      const PackedSequence packed = operand.sequence->packed();
      if (kind->rank && packed.rank && kind->rank != packed.rank)
        throw Unsupported("tensors of several ranks in a sequence that changes during the run");
      if (packed.rank) kind->rank = packed.rank;
      std::ranges::copy(packed.vars(), std::back_inserter(vars));
    }
    return vars;
  }

  /// Any vars after those of the known kinds are plain tensors.
  Operands from_vars(std::span<const SymbolVar> vars) const {
    Operands operands;
    for (size_t next = 0; next < vars.size(); ++next) {
      const Kind kind =
          kinds_ && operands.size() < kinds_->size() ? (*kinds_)[operands.size()].value() : Kind();
      if (!kind.is_sequence) {
        operands.push_back({vars[next], kind.sub_byte});
        continue;
      }
      operands.push_back(
          {.sequence = packed_sequence({vars[next], vars[next + 1], vars[next + 2], kind.rank})});
      next += PackedSequence::kVars - 1;
    }
    return operands;
  }

 private:
  struct Kind {
    bool is_sequence = false;
    CodeType sub_byte = CodeType::kNone;
    std::optional<size_t> rank;
  };
  std::optional<std::vector<std::optional<Kind>>> kinds_;
};

SymbolVarArray tensors_of(std::span<const Operand> operands) {
  SymbolVarArray vars;
  for (const Operand& operand : operands) {
    if (operand.sequence) fail("its body gives a sequence where a tensor is needed");
    if (operand.sub_byte != CodeType::kNone) throw Unsupported("scanned integers of less than 8 bits");
    vars.push_back(operand.tensor);
  }
  return vars;
}

Operands operands_of(const SymbolVarArray& vars) { return Passage().from_vars(vars); }

/// Exporters give one number as a scalar in one branch and as a vector in the other.
SymbolVarArray with_ranks_of(const SymbolVarArray& models, SymbolVarArray vars) {
  for (size_t i = 0; i < models.size(); ++i) {
    const Dims& shape = models[i].type().shape;
    if (shape.size() != vars[i].rank() && product(shape) == 1 && product(vars[i].type().shape) == 1)
      vars[i] = vars[i].reshape(constants(vars[i], shape));
  }
  return vars;
}

Results lower_if(NodeView& node) {
  const SymbolVar condition = node.input(0);
  const FlatBody& then = node.body("then_branch");
  const FlatBody& otherwise = node.body("else_branch");
  // The other branch is often one for another rank, and could not be built.
  if (const std::optional<Dims>& values = condition.type().values;
      condition.dtype() == dtype::Bool() && values && values->size() == 1 && values->front().is_constant())
    return Results(node.lower_body(values->front() == 0 ? otherwise : then, {}));
  Passage passage;
  SymbolVarArray first;
  const SymbolVarArray results = opr::lenient_if_else(
      condition, [&] { return first = passage.to_vars(node.lower_body(then, {})); },
      [&] { return with_ranks_of(first, passage.to_vars(node.lower_body(otherwise, {}))); }, node.config());
  return Results(passage.from_vars(results));
}

/// A scalar as the body declares it, which may be as a vector of one.
Operand as_declared(SymbolVar scalar, const FlatBody& body, size_t input) {
  const bool is_vector =
      input < body.inputs.size() &&
      body.source->inputs[input].shape.value_or(std::vector<Declaration::Extent>()).size() == 1;
  return {is_vector ? scalar.reshape({1}) : scalar};
}

Results lower_loop(NodeView& node) {
  const FlatBody& body = node.body("body");
  Operands initial;
  for (size_t i = kFirstCarried; i < node.input_count(); ++i) initial.push_back(node.operand(i));
  if (body.outputs.size() <= initial.size())
    fail("its body must give a condition and {} carried values, but has {} outputs", initial.size(),
         body.outputs.size());
  const SymbolVar always = opr::ImmutableTensor::make(node.graph(), Scalar(1).to_tensor(dtype::Bool()));
  Passage passage;
  const auto iterate = [&](SymbolVar iteration, const SymbolVarArray& carried) {
    // The condition holds, or there would be no iteration.
    Operands inputs{as_declared(iteration, body, kTripCount), as_declared(always, body, kWhileCondition)};
    std::ranges::copy(passage.from_vars(carried), std::back_inserter(inputs));
    const Operands results = node.lower_body(body, inputs);
    const std::span<const Operand> all(results);
    return opr::Iteration{passage.to_vars(all.subspan(1, initial.size())),
                          tensors_of(all.subspan(1 + initial.size())), tensors_of(all.first(1))[0]};
  };
  const SymbolVar condition = node.has_input(kWhileCondition) ? node.input(kWhileCondition) : always;
  const SymbolVarArray results =
      opr::loop(node.optional_input(kTripCount), condition, passage.to_vars(initial), iterate, node.config());
  return Results(passage.from_vars(results));
}

SymbolVar reversed_if(SymbolVar x, int64_t direction) {
  if (direction != 0 && direction != 1) fail("a direction must be 0 or 1, not {}", direction);
  return direction == 0 ? x
                        : opr::slice(x, constants(x, {-1}), constants(x, {INT64_MIN}), constants(x, {0}),
                                     constants(x, {-1}));
}

Integers one_for_each(NodeView& node, std::string_view attribute, size_t count) {
  Integers values = node.get(attribute, Integers(count, 0));
  if (values.size() != count)
    NodeView::reject(attribute, fmt::format("must have {} entries, not {}", count, values.size()));
  return values;
}

/// `inputs` are the states, then the `scanned` inputs.
SymbolVarArray scan_once(NodeView& node, const SymbolVarArray& inputs, size_t scanned) {
  const FlatBody& body = node.body("body");
  const size_t states = inputs.size() - scanned;
  if (body.outputs.size() < states)
    fail("its body must give {} states, but has {} outputs", states, body.outputs.size());
  const bool has_axes = node.opset() >= 9;
  const auto setting = [&](std::string_view attribute, size_t count) {
    return has_axes ? one_for_each(node, attribute, count) : Integers(count, 0);
  };
  const Integers axes = setting("scan_input_axes", scanned);
  const Integers directions = one_for_each(node, has_axes ? "scan_input_directions" : "directions", scanned);
  SymbolVarArray sources;
  for (size_t i = 0; i < scanned; ++i) {
    const SymbolVar x = inputs[states + i];
    sources.push_back(reversed_if(with_axis_moved(x, normalize_axis(axes[i], x.rank()), 0), directions[i]));
  }
  const auto step = [&](const SymbolVarArray& slices, SymbolVarArray carried) {
    carried.insert(carried.end(), slices.begin(), slices.end());
    const Operands results = node.lower_body(body, operands_of(carried));
    return opr::Iteration{tensors_of(std::span(results).first(states)),
                          tensors_of(std::span(results).subspan(states))};
  };
  SymbolVarArray results = opr::scan(
      sources, {inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(states)}, step, node.config());
  const Integers output_axes = setting("scan_output_axes", results.size() - states);
  const Integers output_directions = setting("scan_output_directions", results.size() - states);
  for (size_t i = 0; i < output_axes.size(); ++i) {
    SymbolVar& stack = results[states + i];
    stack = with_axis_moved(reversed_if(stack, output_directions[i]), 0,
                            normalize_axis(output_axes[i], stack.rank()));
  }
  return results;
}

Results lower_scan(NodeView& node) {
  const bool has_batch = node.opset() < 9;
  if (has_batch && node.has_input(0)) throw Unsupported("sequence_lens");
  SymbolVarArray inputs;
  for (size_t i = has_batch ? 1 : 0; i < node.input_count(); ++i) inputs.push_back(node.input(i));
  const auto scanned = node.require<int64_t>("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    NodeView::reject("num_scan_inputs", fmt::format("must be from 1 to {}, not {}", inputs.size(), scanned));
  if (!has_batch) return scan_once(node, inputs, static_cast<size_t>(scanned));
  return opr::scan(inputs, {}, [&](const SymbolVarArray& sample, const SymbolVarArray&) {
    return opr::Iteration{.scanned = scan_once(node, sample, static_cast<size_t>(scanned))};
  });
}

constexpr Lowering kLowerings[] = {{"If", 1, lower_if}, {"Loop", 1, lower_loop}, {"Scan", 8, lower_scan}};

}  // namespace

std::span<const Lowering> control_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
