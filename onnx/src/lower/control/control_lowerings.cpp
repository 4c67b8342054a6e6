// If, Loop and Scan.

#include "branches.h"
#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/control_op.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/elemwise_functions.h"
#include "inlay/opr/views.h"
#include "lower/compose.h"
#include "lower/lowering.h"
#include "sequence.h"

namespace inlay::onnx {
namespace {

SymbolVar as_condition(SymbolVar var) {
  if (var.dtype() != dtype::Bool()) fail("a condition must be one bool, not {}", var.type().to_string());
  return var;
}

/// Branches and loops take and give only vars. This turns operands into vars, three for a sequence, and
/// remembers their kinds so that it can turn vars back.
class Flattener {
 public:
  /// Every call must have as many operands, of the same kinds.
  SymbolVarArray to_vars(std::span<const Operand> operands) {
    SymbolVarArray vars;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Operand& operand = operands[i];
      if (i == kinds_.size()) kinds_.push_back({operand.sequence != nullptr, operand.sub_byte});
      Kind& kind = kinds_[i];
      if (kind.is_sequence != (operand.sequence != nullptr))
        fail("its value {} is both a tensor and a sequence", i);
      if (kind.sub_byte != operand.sub_byte) fail("its value {} holds integers of two widths", i);
      if (!operand.sequence) {
        vars.push_back(operand.tensor);
        continue;
      }
      const PackedSequence packed = operand.sequence->packed();
      if (kind.rank && packed.rank && kind.rank != packed.rank) refuse_mixed_ranks();
      if (packed.rank) kind.rank = packed.rank;
      std::ranges::copy(packed.vars(), std::back_inserter(vars));
    }
    return vars;
  }

  /// Any vars after those of the known kinds are plain tensors.
  Operands from_vars(std::span<const SymbolVar> vars) const {
    Operands operands;
    for (size_t next = 0; next < vars.size(); ++next) {
      const Kind kind = operands.size() < kinds_.size() ? kinds_[operands.size()] : Kind();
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
  std::vector<Kind> kinds_;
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

Operands operands_of(const SymbolVarArray& vars) { return Flattener().from_vars(vars); }

bool have_equal_ranks(const SymbolVarArray& a, const SymbolVarArray& b) {
  return std::ranges::equal(a, b, {}, &SymbolVar::rank, &SymbolVar::rank);
}

/// Reshapes single elements to the ranks of `models`. Exporters give a number as a scalar in one branch and
/// as a vector in the other.
SymbolVarArray with_ranks_of(const SymbolVarArray& models, SymbolVarArray vars) {
  for (size_t i = 0; i < models.size(); ++i) {
    const Dims& shape = models[i].type().shape;
    if (shape.size() != vars[i].rank() && product(shape) == 1 && product(vars[i].type().shape) == 1)
      vars[i] = vars[i].reshape(constants(vars[i], shape));
  }
  return vars;
}

const FlatBody& checked_branch(NodeView& node, bool is_then) {
  const FlatBody& body = node.body(branch_name(is_then));
  if (!body.inputs.empty())
    fail("its {} must have no inputs, but has {}", body.attribute, body.inputs.size());
  if (body.outputs.size() != node.output_count())
    fail("it has {} outputs, but its {} has {}", node.output_count(), body.attribute, body.outputs.size());
  return body;
}

Results lower_if(NodeView& node) {
  const SymbolVar condition = as_condition(node.input(0));
  const FlatBody& then = checked_branch(node, true);
  const FlatBody& otherwise = checked_branch(node, false);
  const auto branch = [&](bool is_then) { return node.lowerer().lower_body(is_then ? then : otherwise, {}); };
  // A branch that is never taken is often written for another rank, and could not be built.
  if (const std::optional<Dims>& values = condition.type().values;
      values && values->size() == 1 && values->front().is_constant())
    return Results(branch(values->front() != 0));
  // An If that hands over to `lower_with_readers` does not come back to be checked.
  node.expect_all_used();
  const OtherRank other_rank = node.lowerer().may_copy_readers() ? OtherRank::kThrow : OtherRank::kKeepThen;
  return Results(lower_branches(condition, branch, other_rank, node.config()));
}

/// A scalar as the body declares it, which may be as a vector of one.
Operand as_declared(SymbolVar value, const FlatBody& body, size_t input) {
  const bool is_vector =
      input < body.inputs.size() &&
      body.source->inputs[input].shape.value_or(std::vector<Declaration::Extent>()).size() == 1;
  return {is_vector ? value.reshape({1}) : value};
}

/// It looks into nested bodies too.
bool has_node(const FlatBody& body, const std::function<bool(const FlatNode&)>& is_wanted) {
  return std::ranges::any_of(body.nodes, [&](const FlatNode& node) {
    return is_wanted(node) || std::ranges::any_of(node.bodies, [&](const FlatBody& inner) {
             return has_node(inner, is_wanted);
           });
  });
}

bool takes_from(const FlatBody& body, ValueId sequence) {
  return has_node(body, [&](const FlatNode& node) {
    const std::string& type = node.source->op.type;
    return (type == "SequenceAt" || type == "SequenceErase" || type == "ConcatFromSequence") &&
           !node.inputs.empty() && node.inputs[0] == sequence;
  });
}

bool has_seed(const FlatNode& node) {
  return std::ranges::count(node.attributes, "seed", &FlatNode::BoundAttribute::name) > 0;
}

/// A body that reads what earlier iterations have put into an empty sequence needs the rank beforehand. Only
/// then is the declared one trusted.
Operand with_declared_rank(const Operand& initial, const FlatBody& body, size_t input) {
  if (!initial.sequence || input >= body.inputs.size()) return initial;
  const auto& declared = body.source->inputs[input].shape;
  PackedSequence packed = initial.sequence->packed();
  if (packed.rank || !declared || !takes_from(body, body.inputs[input])) return initial;
  packed.rank = declared->size();
  return {.sequence = packed_sequence(packed)};
}

class LoopLowering {
 public:
  explicit LoopLowering(NodeView& node)
      : node_(node),
        body_(node.body("body")),
        always_(scalar(node.graph(), 1, dtype::Bool())),
        trip_count_(node.optional_input(kTripCount)),
        condition_(node.has_input(kWhileCondition) ? as_condition(node.input(kWhileCondition)) : always_) {
    for (size_t i = kFirstCarried; i < node.input_count(); ++i)
      initial_.push_back(with_declared_rank(node.operand(i), body_, i));
    if (body_.outputs.size() <= initial_.size())
      fail("its body must give a condition and {} carried values, but has {} outputs", initial_.size(),
           body_.outputs.size());
  }

  Operands lower() {
    try {
      return loop(trip_count_, condition_, initial_, false);
    } catch (const RankChanges&) {
      return with_first_iteration_peeled();
    }
  }

 private:
  /// The first iteration gives a carried value another rank, as when rows are added to a scalar 0.
  struct RankChanges : std::exception {};

  /// The condition, then the carried values, then the scanned ones.
  Operands call_body(SymbolVar iteration, const Operands& carried) {
    // The condition holds, or there would be no iteration.
    Operands inputs{as_declared(iteration, body_, kTripCount), as_declared(always_, body_, kWhileCondition)};
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    return node_.lowerer().lower_body(body_, inputs);
  }

  Operands loop(SymbolVar trip_count, SymbolVar condition, std::span<const Operand> initial, bool is_peeled) {
    Flattener flattener;
    const auto iterate = [&](SymbolVar iteration, const SymbolVarArray& carried) {
      const Operands results = call_body(is_peeled ? iteration + 1 : iteration, flattener.from_vars(carried));
      const std::span<const Operand> all(results);
      const SymbolVarArray next = flattener.to_vars(all.subspan(1, initial.size()));
      if (!is_peeled && !have_equal_ranks(carried, next)) throw RankChanges();
      return opr::Iteration{next, tensors_of(all.subspan(1 + initial.size())),
                            as_condition(tensors_of(all.first(1))[0])};
    };
    return flattener.from_vars(
        opr::loop(trip_count, condition, flattener.to_vars(initial), iterate, node_.config()));
  }

  Operands with_first_iteration_peeled() {
    // Both copies of the body would draw the same numbers.
    if (has_node(body_, has_seed)) throw Unsupported("seeded random numbers in a loop that changes a rank");
    const auto branch = [&](bool is_entered) {
      if (!is_entered)
        fail("the loop must run at least once, since that changes the rank of a carried value");
      const Operands first = call_body(scalar(node_.graph(), 0, dtype::Int64()), initial_);
      const std::span<const Operand> all(first);
      Operands results =
          loop(trip_count_.node() ? trip_count_ - 1 : SymbolVar(), as_condition(tensors_of(all.first(1))[0]),
               all.subspan(1, initial_.size()), true);
      for (size_t i = initial_.size(); i < results.size(); ++i) {
        const SymbolVar row = opr::unsqueeze(first[1 + i].tensor, constants(always_, {0}));
        results[i].tensor = opr::Concat::make({row, results[i].tensor}, 0);
      }
      return results;
    };
    const SymbolVar has_trips =
        trip_count_.node() ? opr::TypeCvt::make(0 < trip_count_, dtype::Bool()) : always_;
    return lower_branches(opr::Elemwise::make({has_trips, condition_}, opr::Elemwise::Mode::AND), branch,
                          OtherRank::kKeepThen, node_.config());
  }

  NodeView& node_;
  const FlatBody& body_;
  SymbolVar always_;
  /// An empty handle if it is left out.
  SymbolVar trip_count_;
  SymbolVar condition_;
  Operands initial_;
};

Results lower_loop(NodeView& node) { return Results(LoopLowering(node).lower()); }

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
    const Operands results = node.lowerer().lower_body(body, operands_of(carried));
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

Operands lower_branches(SymbolVar condition, const std::function<Operands(bool is_then)>& branch,
                        OtherRank other_rank, const OperatorNodeConfig& config) {
  // `lenient_if_else` keeps the ranks of its first branch.
  const bool is_then_first = other_rank != OtherRank::kKeepElse;
  if (!is_then_first) condition = opr::Elemwise::make({condition}, opr::Elemwise::Mode::NOT);
  Flattener flattener;
  SymbolVarArray first;
  // Kinds that differ are wrong for any shapes, so that error is not left to the run.
  std::exception_ptr mismatch;
  const auto build_second = [&] {
    const Operands operands = branch(!is_then_first);
    SymbolVarArray second;
    try {
      second = flattener.to_vars(operands);
    } catch (const InvalidArgument&) {
      mismatch = std::current_exception();
      throw;
    }
    if (other_rank == OtherRank::kThrow && !first.empty() && !have_equal_ranks(first, second))
      throw BranchRanksDiffer();
    return with_ranks_of(first, second);
  };
  const SymbolVarArray results = opr::lenient_if_else(
      condition, [&] { return first = flattener.to_vars(branch(is_then_first)); }, build_second, config);
  if (mismatch) std::rethrow_exception(mismatch);
  return flattener.from_vars(results);
}

std::span<const Lowering> control_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
