#include "inlay/opr/control_flow.h"

#include <algorithm>

#include "body_scope.h"
#include "compose.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/io.h"
#include "inlay/opr/views.h"

namespace inlay::opr {
namespace {

/// Loops whose shapes change are built twice at each depth, so a deep nest could fill any memory.
constexpr size_t kMostNodesWithLoops = 2'000'000;

SymbolVar constant(Graph& graph, int64_t value, DType dtype) {
  return ImmutableTensor::make(graph, Scalar(value).to_tensor(dtype));
}

SymbolVar as_condition(std::string_view op, SymbolVar condition) {
  const Dim elements = product(condition.type().shape);
  if (elements.is_constant() && elements != 1)
    fail("{}: the condition must be one bool or number, not {}", op, condition.type().to_string());
  // `a < b` on vars gives 0 or 1 in their own dtype, as in MegEngine.
  return as_scalar(TypeCvt::make(condition, dtype::Bool()));
}

SymbolVar as_trip_count(SymbolVar count) {
  const Dim elements = product(count.type().shape);
  if (!count.dtype().is_integer() || (elements.is_constant() && elements != 1))
    fail("loop: the trip count must be one integer, not {}", count.type().to_string());
  return as_scalar(TypeCvt::make(count, dtype::Int64()));
}

void check_results(std::string_view op, const Graph& graph, const SymbolVarArray& results) {
  for (const SymbolVar result : results) {
    if (!result.node()) fail("{}: a body gave an empty var", op);
    if (&result.graph() != &graph)
      fail("{}: a body gave '{}', a var of another graph", op, result.node()->name());
  }
}

struct BuiltBranch {
  Body body;
  VarTypes types;
};

BuiltBranch build_branch(Graph& graph, const Branch& branch, ControlInputs& inputs, bool is_lenient) try {
  const BodyScope scope(graph);
  const SymbolVarArray results = branch();
  check_results("if_else", graph, results);
  BuiltBranch built{scope.extract(results, inputs)};
  for (const SymbolVar result : results) built.types.push_back({result.dtype(), result.type().shape});
  return built;
} catch (const InvalidArgument& error) {
  if (!is_lenient) throw;
  return {{.call = {.failure = error.what()}}};
}

/// Makes the second branch's call fail if the ranks differ.
VarTypes join_branches(const BuiltBranch& first, BuiltBranch& second, bool is_lenient) {
  if (!first.body.program && !second.body.program) fail("{}", first.body.call.failure);
  if (!first.body.program || !second.body.program) return first.body.program ? first.types : second.types;
  if (first.types.size() != second.types.size())
    fail("if_else: one branch gives {} results, and the other {}", first.types.size(), second.types.size());
  VarTypes joined = first.types;
  for (size_t i = 0; i < joined.size(); ++i) {
    const VarType& other = second.types[i];
    if (joined[i].dtype == other.dtype && joined[i].rank() == other.rank()) {
      joined[i].shape = join_shapes(joined[i].shape, other.shape);
      continue;
    }
    const std::string fault =
        fmt::format("the branches must agree in dtype and rank, but result {} is {} and {}", i,
                    first.types[i].to_string(), other.to_string());
    if (!is_lenient || joined[i].dtype != other.dtype) fail("if_else: {}", fault);
    second.body = {.call = {.failure = fault}};
    return first.types;
  }
  return joined;
}

SymbolVarArray build_if(SymbolVar condition, const Branch& then, const Branch& otherwise,
                        const OperatorNodeConfig& config, bool is_lenient) {
  if (!then || !otherwise) fail("if_else needs two branches");
  ControlInputs inputs({as_condition("if_else", condition)});
  BuiltBranch first = build_branch(condition.graph(), then, inputs, is_lenient);
  BuiltBranch second = build_branch(condition.graph(), otherwise, inputs, is_lenient);
  VarTypes outputs = join_branches(first, second, is_lenient);
  if (outputs.empty()) fail("if_else: the branches give no results");
  const auto op = std::make_shared<const ControlOp>(
      ControlOp::Form{.kind = ControlKind::kIf, .outputs = std::move(outputs)},
      std::vector{std::move(first.body), std::move(second.body)});
  return inlay::apply(op, inputs.vars(), config);
}

using LoopBody = std::function<Iteration(SymbolVar, const SymbolVarArray&)>;

class LoopBuilder {
 public:
  LoopBuilder(SymbolVar trip_count, SymbolVar condition, const SymbolVarArray& initial)
      : graph_(trip_count.graph()), trip_count_(trip_count), condition_(condition), initial_(initial) {
    for (const SymbolVar var : initial) types_.push_back({var.dtype(), var.type().shape});
  }

  SymbolVarArray build(const LoopBody& body, const OperatorNodeConfig& config) {
    while (graph_.nr_oprs_in_graph() <= kMostNodesWithLoops) {
      std::optional<BodyScope> scope(std::in_place, graph_);
      const SymbolVar iteration = scope->add_parameter(kTripCount, {dtype::Int64(), {}}, "iteration");
      SymbolVarArray carried;
      for (size_t i = 0; i < types_.size(); ++i)
        carried.push_back(scope->add_parameter(kFirstCarried + i, types_[i], initial_[i].node()->name()));
      const Iteration next = body(iteration, carried);
      check(next);
      if (widen_types(next.carried)) continue;
      const auto [op, inputs] = finish(*scope, carried, next);
      scope.reset();
      return pick_results(inlay::apply(op, inputs, config));
    }
    fail<Unsupported>("loop: building the bodies takes more than {} operators", kMostNodesWithLoops);
  }

 private:
  void check(const Iteration& next) const {
    check_results("loop", graph_, next.carried);
    check_results("loop", graph_, next.scanned);
    if (next.condition.node()) check_results("loop", graph_, {next.condition});
    if (next.carried.size() != types_.size())
      fail("loop: it carries {} values, but its body gives {}", types_.size(), next.carried.size());
    for (size_t i = 0; i < types_.size(); ++i) {
      const VarType& type = next.carried[i].type();
      if (type.dtype == types_[i].dtype && type.rank() == types_[i].rank()) continue;
      fail("loop: carried value {} must keep its dtype and rank, but {} becomes {}", i,
           initial_[i].type().to_string(), type.to_string());
    }
    for (const SymbolVar scanned : next.scanned) {
      if (scanned.rank() < TensorShape::MAX_NDIM) continue;
      fail("loop: a scanned value has {} axes, which leaves none to stack it along", scanned.rank());
    }
  }

  /// Makes each carried extent that the body changes unknown. False if there is none.
  bool widen_types(const SymbolVarArray& next) {
    bool has_changed = false;
    for (size_t i = 0; i < next.size(); ++i) {
      has_changed = has_changed || !admits(types_[i].shape, next[i].type().shape);
      types_[i].shape = join_shapes(types_[i].shape, next[i].type().shape);
    }
    return has_changed;
  }

  // A value that is passed on unchanged is captured instead: exporters carry weights that way.
  std::pair<OperatorPtr, SymbolVarArray> finish(BodyScope& scope, const SymbolVarArray& carried,
                                                const Iteration& next) {
    ControlOp::Form form{.kind = ControlKind::kWhile};
    SymbolVarArray leading{trip_count_, condition_};
    SymbolVarArray results{next.condition.node() ? as_condition("loop", next.condition)
                                                 : constant(graph_, 1, dtype::Bool())};
    for (size_t i = 0; i < carried.size(); ++i) {
      changes_.push_back(next.carried[i].node() != carried[i].node());
      if (!changes_.back()) {
        scope.replace(carried[i], initial_[i]);
        continue;
      }
      scope.renumber(carried[i], leading.size());
      leading.push_back(initial_[i]);
      results.push_back(next.carried[i]);
      form.outputs.push_back(types_[i]);
    }
    form.carried = form.outputs.size();
    const bool never_breaks = is_true(condition_) && is_true(results[0]);
    const std::optional<Dims>& count = trip_count_.type().values;
    for (const SymbolVar scanned : next.scanned) {
      results.push_back(scanned);
      Dims shape = scanned.type().shape;
      shape.insert(shape.begin(), never_breaks && count ? max(count->front(), 0) : Dim::unknown());
      form.outputs.push_back({scanned.dtype(), shape});
    }
    form.outputs.push_back({dtype::Int64(), {}});
    ControlInputs inputs(leading);
    Body body = scope.extract(results, inputs);
    return {std::make_shared<const ControlOp>(std::move(form), std::vector{std::move(body)}), inputs.vars()};
  }

  static bool is_true(SymbolVar condition) { return condition.type().values == Dims{1}; }

  SymbolVarArray pick_results(const SymbolVarArray& outputs) const {
    SymbolVarArray results;
    auto output = outputs.begin();
    for (size_t i = 0; i < initial_.size(); ++i) results.push_back(changes_[i] ? *output++ : initial_[i]);
    results.insert(results.end(), output, outputs.end() - 1);
    return results;
  }

  Graph& graph_;
  SymbolVar trip_count_;
  SymbolVar condition_;
  const SymbolVarArray& initial_;
  /// By carried value, a type that holds in every iteration.
  VarTypes types_;
  /// By carried value, false if the body passes it on as it is.
  std::vector<bool> changes_;
};

}  // namespace

SymbolVarArray if_else(SymbolVar condition, const Branch& then, const Branch& otherwise,
                       const OperatorNodeConfig& config) {
  return build_if(condition, then, otherwise, config, false);
}

SymbolVarArray lenient_if_else(SymbolVar condition, const Branch& then, const Branch& otherwise,
                               const OperatorNodeConfig& config) {
  return build_if(condition, then, otherwise, config, true);
}

SymbolVarArray loop(SymbolVar trip_count, SymbolVar condition, const SymbolVarArray& initial,
                    const LoopBody& body, const OperatorNodeConfig& config) {
  if (!body) fail("loop needs a body");
  if (!trip_count.node() && !condition.node() && initial.empty())
    fail("loop needs a trip count, a condition or a carried value");
  Graph& graph = (trip_count.node() ? trip_count : condition.node() ? condition : initial[0]).graph();
  const SymbolVar count =
      trip_count.node() ? as_trip_count(trip_count) : constant(graph, INT64_MAX, dtype::Int64());
  const SymbolVar first =
      condition.node() ? as_condition("loop", condition) : constant(graph, 1, dtype::Bool());
  return LoopBuilder(count, first, initial).build(body, config);
}

SymbolVarArray scan(const SymbolVarArray& inputs, const SymbolVarArray& initial,
                    const std::function<Iteration(const SymbolVarArray&, const SymbolVarArray&)>& body,
                    const OperatorNodeConfig& config) {
  if (inputs.empty() || !body) fail("scan needs an input and a body");
  // Joining a vector of each length as columns checks that the lengths are equal, and moves no data.
  SymbolVarArray lengths;
  for (const SymbolVar input : inputs) {
    expect_rank("scan", "an input", input, 1, TensorShape::MAX_NDIM);
    lengths.push_back(with_trailing_axes(positions(extent(input, 0)), 1));
  }
  const SymbolVar count = extent(Concat::make(lengths, 1, "the lengths of a scan's inputs"), 0);
  return loop(
      count, {}, initial,
      [&](SymbolVar iteration, const SymbolVarArray& carried) {
        SymbolVarArray slices;
        for (const SymbolVar input : inputs) slices.push_back(gather(input, iteration, 0));
        return body(slices, carried);
      },
      config);
}

}  // namespace inlay::opr
