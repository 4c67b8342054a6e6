// Folds the bodies of a branch or a loop that the run decides, and infers its outputs from theirs.

#include "fold_control.h"

#include <algorithm>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/encoding.h"
#include "inlay/core/fail.h"
#include "inlay/rewrite/specialise_body.h"

namespace inlay::rewrite {
namespace {

/// Nested loops are folded several times at each depth.
constexpr size_t kMostBodyNodes = 4'000'000;
/// The stacks of a loop that may end early get room for all iterations if that takes no more than this.
constexpr int64_t kMostPaddedStackBytes = 16 << 20;

size_t count_late_nodes(const Program& program) {
  return static_cast<size_t>(
      std::ranges::count_if(program.nodes, [&](const Node& node) { return program.is_late(node); }));
}

/// The larger of two bounds on each axis. Empty, which stands for no bound, if either is.
Dims join_bounds(Dims a, const Dims& b) {
  if (a.size() != b.size()) return {};
  std::ranges::transform(a, b, a.begin(), [](const Dim& x, const Dim& y) { return max(x, y); });
  return a;
}

class ControlFolder {
 public:
  ControlFolder(Folding& folding, Node node)
      : folding_(folding),
        program_(folding.program()),
        node_(std::move(node)),
        op_(*as<opr::ControlOp>(node_.op)),
        form_(op_.form()) {
    for (const ValueId id : node_.inputs) {
      const Value& value = program_.values[id];
      arguments_.push_back(
          {is_constant_in_bodies(folding, id) ? value.type : VarType{value.type.dtype, value.type.shape},
           value.most_shape});
    }
  }

  void fold_branches() {
    std::optional<std::vector<Value>> joined;
    for (const opr::Body& body : op_.bodies()) {
      std::optional<SpecialisedBody> folded = try_to_fold(body);
      if (!folded) continue;
      std::vector<Value> results = results_of(*folded);
      keep(*std::move(folded));
      for (size_t i = 0; joined && i < results.size(); ++i) {
        expect_rank(results[i], (*joined)[i].type.rank());
        results[i].type.shape = opr::join_shapes(results[i].type.shape, (*joined)[i].type.shape);
        results[i].most_shape = join_bounds(results[i].most_shape, (*joined)[i].most_shape);
      }
      joined = std::move(results);
    }
    if (!joined) fail("if '{}': {}", node_.name, bodies_[0].call.failure);
    append(*joined, 1);
  }

  void fold_loop() {
    const VarType trip_count = program_.values[node_.inputs[kTripCount]].type;
    const Dim rows = trip_count.values ? max(trip_count.values->front(), 0) : Dim::unknown();
    std::optional<SpecialisedBody> folded = fold_loop_body(rows);
    const std::vector<Value> results = folded ? results_of(*folded) : std::vector<Value>();
    const bool never_breaks = folded && is_true(program_, node_.inputs[kWhileCondition]) &&
                              is_true(folded->program, folded->program.outputs()[0]);
    if (folded) keep(*std::move(folded));

    std::vector<Value> outputs;
    for (size_t i = 0; i < form_.carried; ++i) outputs.push_back({arguments_[kFirstCarried + i].type});
    std::vector<Node> prefixes;
    for (size_t index = form_.carried; index + 1 < node_.outputs.size(); ++index) {
      VarType stack = full_stack(index, results, rows);
      if (form_.padded_outputs.contains(index)) {
        stack.shape = folding_.shapes().resolve(form_.outputs[index].shape);
      } else if (!never_breaks && stack.has_known_shape() && is_small(stack)) {
        prefixes.push_back(cut_to_count(index));
      } else if (!never_breaks) {
        stack.shape[0] = Dim::unknown();
      }
      outputs.push_back({stack});
    }
    outputs.push_back({form_.outputs.back()});
    append(outputs, kFirstCarried + form_.carried);
    folding_.add(std::move(prefixes));
  }

 private:
  static bool is_true(const Program& program, ValueId id) {
    return program.values[id].type.values == Dims{1};
  }

  static bool is_small(const VarType& type) try {
    const std::optional<int64_t> elements = upper_bound(type.shape);
    return elements && *elements <= kMostPaddedStackBytes / static_cast<int64_t>(type.dtype.size());
  } catch (const InvalidArgument&) {
    return false;
  }

  void expect_rank(const Value& result, size_t rank) const {
    if (result.type.rank() == rank) return;
    fail("{} '{}' was built for rank {}, but a result now has the shape {}", op_.name(), node_.name, rank,
         to_string(result.type.shape));
  }

  SpecialisedBody fold(const opr::Body& body) {
    if ((folding_.body_nodes() += body.program->nodes.size()) > kMostBodyNodes)
      fail<Unsupported>("its branches and loops are nested too deeply to be planned");
    return specialise_body(body, arguments_, folding_.shapes(), program_.symbol_count,
                           [&](Program program, const ShapeChoice& shapes) {
                             return folding_.fold_body(std::move(program), shapes);
                           });
  }

  /// A body that fails for these shapes may never be entered, so it is kept as its error.
  std::optional<SpecialisedBody> try_to_fold(const opr::Body& body) {
    try {
      if (body.program) return fold(body);
      bodies_.push_back(body);
    } catch (const InvalidArgument& error) {
      bodies_.push_back({.call = {.failure = error.what()}});
    }
    return std::nullopt;
  }

  void keep(SpecialisedBody folded) {
    bodies_.push_back({std::move(folded.call), std::make_shared<const Program>(std::move(folded.program))});
  }

  static std::vector<Value> results_of(const SpecialisedBody& folded) {
    std::vector<Value> results;
    for (const ValueId id : folded.program.outputs()) results.push_back(folded.result(id));
    return results;
  }

  /// Leaves the carried values' types in `arguments_`. Absent if the body fails for these shapes.
  std::optional<SpecialisedBody> fold_loop_body(const Dim& trip_count) {
    // The first iteration's values and bounds do not hold for the later ones.
    for (Argument& argument : std::span(arguments_).first(kFirstCarried + form_.carried))
      argument = {{argument.type.dtype, argument.type.shape}};
    std::optional<SpecialisedBody> folded = try_to_fold(op_.bodies()[0]);
    // Each round leaves more extents unknown, so the rounds end.
    while (folded && !keeps_carried_shapes(*folded)) {
      widen_carried_shapes(*folded);
      folded = try_to_fold(op_.bodies()[0]);
    }
    if (folded && count_late_nodes(folded->program) > 0) try_iteration_as_symbol(*folded, trip_count);
    return folded;
  }

  bool keeps_carried_shapes(const SpecialisedBody& folded) const {
    const std::vector<Value> results = results_of(folded);
    for (size_t i = 0; i < form_.carried; ++i) {
      if (!opr::admits(arguments_[kFirstCarried + i].type.shape, results[1 + i].type.shape)) return false;
    }
    return true;
  }

  void widen_carried_shapes(const SpecialisedBody& folded) {
    const std::vector<Value> results = results_of(folded);
    for (size_t i = 0; i < form_.carried; ++i) {
      Dims& shape = arguments_[kFirstCarried + i].type.shape;
      expect_rank(results[1 + i], shape.size());
      shape = opr::join_shapes(shape, results[1 + i].type.shape);
    }
  }

  /// As a symbol, the iteration's number gives slices their shapes. Each iteration is then laid out anew.
  void try_iteration_as_symbol(SpecialisedBody& folded, const Dim& trip_count) try {
    constexpr int64_t kLargestBound = INT32_MAX;
    const int64_t most_trips =
        trip_count.is_unknown() ? INT64_MAX : upper_bound({&trip_count, 1}).value_or(INT64_MAX);
    arguments_[kTripCount].most_value =
        most_trips <= kLargestBound ? std::max<int64_t>(most_trips - 1, 0) : INT64_MAX;
    SpecialisedBody other = fold(op_.bodies()[0]);
    if (count_late_nodes(other.program) < count_late_nodes(folded.program) && keeps_carried_shapes(other))
      folded = std::move(other);
  } catch (const InvalidArgument&) {
    return;  // The body stays as it was folded without the symbol.
  }

  /// The type of a scanned output after all `rows` iterations. `results` are the body's, if it has any.
  VarType full_stack(size_t index, const std::vector<Value>& results, const Dim& rows) const {
    VarType stack = form_.outputs[index];
    stack.shape.assign(stack.rank(), Dim::unknown());
    if (results.empty()) return stack;
    expect_rank(results[1 + index], stack.rank() - 1);
    stack.shape[0] = rows;
    std::ranges::copy(results[1 + index].type.shape, stack.shape.begin() + 1);
    return stack;
  }

  /// Gives the node a padded output in place of this one, and returns the node that makes this one from it.
  Node cut_to_count(size_t index) {
    form_.padded_outputs.insert(index);
    const ValueId cut = node_.outputs[index];
    node_.outputs[index] = program_.add_value(form_.outputs[index], program_.values[cut].name + ":padded");
    return {.op = std::make_shared<const opr::PrefixOp>(0),
            .inputs = {node_.outputs[index], node_.outputs.back()},
            .outputs = {cut},
            .name = node_.name};
  }

  /// The inputs from `first_captured` on stay only if a body still takes them.
  void append(const std::vector<Value>& outputs, size_t first_captured) {
    std::vector<ValueId> inputs(node_.inputs.begin(),
                                node_.inputs.begin() + static_cast<ptrdiff_t>(first_captured));
    std::map<size_t, size_t> places;
    const auto renumber = [&](size_t& place) {
      if (place < first_captured) return;
      const auto [entry, is_new] = places.try_emplace(place, inputs.size());
      if (is_new) inputs.push_back(node_.inputs[place]);
      place = entry->second;
    };
    for (opr::Body& body : bodies_) {
      std::ranges::for_each(body.call.arguments, renumber);
      for (BodySymbol& symbol : body.call.symbols) renumber(symbol.argument);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      Value& value = program_.values[node_.outputs[i]];
      expect_rank(outputs[i], form_.outputs[i].rank());
      value.type = form_.outputs[i] = outputs[i].type;
      value.most_shape = value.type.has_known_shape() ? Dims() : outputs[i].most_shape;
    }
    Node folded = node_;
    folded.inputs = std::move(inputs);
    folded.op = std::make_shared<const opr::ControlOp>(form_, std::move(bodies_));
    program_.nodes.push_back(std::move(folded));
  }

  Folding& folding_;
  Program& program_;
  Node node_;
  const opr::ControlOp& op_;
  opr::ControlOp::Form form_;
  /// By input of the node.
  std::vector<Argument> arguments_;
  std::vector<opr::Body> bodies_;
};

}  // namespace

bool is_constant_in_bodies(Folding& folding, ValueId id) {
  const VarType& type = folding.program().values[id].type;
  if (!type.constant || type.values || folding.is_source(id)) return type.has_known_value();
  const std::optional<Encoding> encoding = stated_encoding(*type.constant);
  return encoding && encoding->is_compact();
}

void fold_control(Folding& folding, Node node) {
  if (inline_control(folding, node)) return;
  const bool is_branch = as<opr::ControlOp>(node.op)->form().kind == ControlKind::kIf;
  ControlFolder folder(folding, std::move(node));
  is_branch ? folder.fold_branches() : folder.fold_loop();
}

}  // namespace inlay::rewrite
