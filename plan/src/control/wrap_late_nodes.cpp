// Gathers the nodes whose shapes follow from data into steps with a body. If those shapes have bounds, the
// body is folded with a symbol for each. Otherwise it is left open, and planned when the run gets there.

#include <algorithm>
#include <set>

#include "cut_region.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"
#include "inlay/core/graph_algorithms.h"
#include "inlay/opr/gather_ops.h"
#include "inlay/opr/ranking_ops.h"
#include "inlay/opr/utility_ops.h"
#include "inlay/rewrite/specialise_body.h"
#include "late_regions.h"
#include "passes.h"

namespace inlay::plan {
namespace {

/// For fewer nodes, inferring their shapes in each run is quicker than planning them.
constexpr size_t kLeastNodesToPlanLate = 4;
constexpr size_t kMostDepth = 16;
/// A bound is worth planning for if the tensor then takes at most `kAlwaysUsefulBytes`, or at most
/// `kMostGrowth` times the bytes of the largest tensor whose size is known.
constexpr size_t kAlwaysUsefulBytes = 16 << 20;
constexpr size_t kMostGrowth = 8;

std::optional<size_t> most_bytes(const VarType& type) try {
  Dims factors = type.shape;
  factors.emplace_back(type.dtype.size());
  return type.has_known_shape() ? upper_bound(factors) : std::nullopt;
} catch (const InvalidArgument&) {
  return std::nullopt;
}

/// False if the user has asked for something that only a step of the outer plan can give.
bool may_move_into_body(const Program& program, const Node& node) {
  const bool is_ours =
      (as<BuiltinOperator>(node.op) && !as<opr::MarkDynamicOp>(node.op) && !as<CopyOp>(node.op)) ||
      as<opr::ControlOp>(node.op);
  return is_ours && node.priority == 0 && std::ranges::all_of(node.outputs, [&](ValueId id) {
           const Value& value = program.values[id];
           return may_be_fused_away(value) && !has_any(value.flags, VarFlag::NO_SYS_MEM_ALLOC) &&
                  value.type.alignment == 1;
         });
}

std::vector<Node> in_order(const Program& program) {
  const std::vector<std::optional<size_t>> producers = program.producers();
  std::vector<Edge> edges;
  for (size_t index = 0; index < program.nodes.size(); ++index) {
    for (const ValueId id : program.needed_inputs(program.nodes[index])) {
      if (producers[id]) edges.emplace_back(*producers[id], index);
    }
  }
  const std::vector<size_t> order = topological_order(program.nodes.size(), edges).value();
  std::vector<Node> nodes;
  for (const size_t index : order) nodes.push_back(program.nodes[index]);
  return nodes;
}

class Wrapper {
 public:
  /// Where a program stands among the bodies.
  struct Place {
    ShapeChoice shapes;
    size_t depth = 0;
    /// False in a loop, whose every iteration might need a plan.
    bool may_plan_late = false;
  };

  Wrapper(const Program& top, bool has_planner, WeightCache& cache)
      : has_planner_(has_planner), cpu_(*top.cpu), cache_(cache), symbol_count_(top.symbol_count) {}

  Program wrap(Program program, const Place& place) {
    const auto is_open = [&](const Node& node) {
      return program.is_late(node) || as<opr::ControlOp>(node.op);
    };
    if (std::ranges::none_of(program.nodes, is_open)) return program;
    if (place.depth < kMostDepth) {
      note_sizes(program);
      pad_nonzeros(program);
      wrap_regions(program, place);
    }
    for (Node& node : program.nodes) {
      const auto* const op = as<opr::ControlOp>(node.op);
      if (op && op->form().kind != ControlKind::kRest) node.op = wrap_bodies(*op, place);
    }
    return program;
  }

 private:
  void note_sizes(const Program& program) {
    for (const Node& node : program.nodes) {
      for (const ValueId id : node.outputs) {
        const VarType& type = program.values[id].type;
        if (!type.constant && !is_in_bounded_body_)
          useful_bytes_ = std::max(
              useful_bytes_, std::min(most_bytes(type).value_or(0), SIZE_MAX / kMostGrowth) * kMostGrowth);
      }
    }
  }

  bool is_usefully_bounded(const VarType& type) const {
    return most_bytes(type).value_or(SIZE_MAX) <= useful_bytes_;
  }

  void pad_nonzeros(Program& program) const {
    std::vector<bool> has_reader(program.values.size());
    for (const Node& node : program.nodes) {
      for (const ValueId id : node.inputs) has_reader[id] = has_reader[id] || is_operator(node);
    }
    std::vector<Node> nodes;
    for (Node& node : program.nodes) {
      nodes.push_back(node);
      if (!as<opr::NonZeroOp>(node.op) || !may_move_into_body(program, node)) continue;
      const VarType& input = program.values[node.inputs[0]].type;
      if (!is_usefully_bounded(input)) continue;
      const VarType room{dtype::Int64(), {input.rank(), product(input.shape)}};
      if (!is_usefully_bounded(room)) continue;
      // An output gets an allocation of its own in any case.
      if (!has_reader[node.outputs[0]]) {
        program.values[node.outputs[0]].most_shape = {input.rank(), upper_bound(input.shape).value()};
        continue;
      }
      nodes.back().op = std::make_shared<const opr::PaddedNonZeroOp>();
      nodes.back().outputs = {program.add_value(room, node.name + ":padded"),
                              program.add_value({dtype::Int64(), {}}, node.name + ":count")};
      node.op = std::make_shared<const opr::PrefixOp>(1);
      node.inputs = nodes.back().outputs;
      nodes.push_back(std::move(node));
    }
    program.nodes = std::move(nodes);
  }

  void wrap_regions(Program& program, const Place& place) {
    const std::vector<std::vector<size_t>> regions = find_late_regions(program);
    if (regions.empty()) return;
    Program wrapped = program;
    const RegionCutter cutter(program);
    for (const std::vector<size_t>& nodes : regions) {
      if (!std::ranges::all_of(
              nodes, [&](size_t index) { return may_move_into_body(program, program.nodes[index]); }))
        continue;
      CutRegion region = cutter.cut(nodes);
      // The user's own operators and `MarkDynamicVar` make what follows them dynamic.
      if (std::ranges::any_of(region.inputs, [&](ValueId id) {
            const Node* const source = cutter.producer(id);
            return !program.values[id].type.has_known_shape() && source &&
                   !may_move_into_body(program, *source);
          }))
        continue;
      std::optional<Node> step = step_for(wrapped, std::move(region), nodes.size(), place);
      if (!step) continue;
      step->name = program.nodes[nodes.front()].name;
      for (const size_t index : nodes) wrapped.nodes[index].op = nullptr;
      wrapped.nodes[nodes.back()] = *std::move(step);
    }
    std::erase_if(wrapped.nodes, [](const Node& node) { return !node.op; });
    wrapped.nodes = in_order(wrapped);
    program = std::move(wrapped);
  }

  std::optional<Node> step_for(Program& program, CutRegion region, size_t node_count, const Place& place) {
    opr::Body body = bounded_body(program, region, place);
    if (!body.program && !(place.may_plan_late && node_count >= kLeastNodesToPlanLate)) return std::nullopt;
    region.body.symbols = place.shapes.symbols;
    region.body.program.symbol_count = symbol_count_;
    if (has_planner_) body.open = std::make_shared<const opr::OpenBody>(std::move(region.body));
    opr::ControlOp::Form form{.kind = ControlKind::kRest, .uses = region.uses};
    for (const ValueId id : region.outputs) {
      VarType& type = program.values[id].type;
      type = {type.dtype, type.shape};
      form.outputs.push_back(type);
    }
    return Node{.op = std::make_shared<const opr::ControlOp>(std::move(form), std::vector{std::move(body)}),
                .inputs = region.inputs,
                .outputs = region.outputs};
  }

  /// The inputs as a body with bounds gets them. Empty if one has an extent without a bound, or none is open.
  static std::vector<rewrite::Argument> bounded_arguments(const Program& program, const CutRegion& region) {
    const Program& body = region.body.program;
    std::vector<rewrite::Argument> arguments;
    bool has_symbol = false;
    for (const ValueId id : region.inputs) {
      const Value& value = program.values[id];
      if (!value.type.has_known_shape() && value.most_shape.empty()) return {};
      has_symbol = has_symbol || !value.type.has_known_shape();
      arguments.push_back({{value.type.dtype, value.type.shape}, value.most_shape});
    }
    for (const Node& node : body.nodes) {
      const auto* const prefix = as<opr::PrefixOp>(node.op);
      const auto* const top = as<opr::TopKOp>(node.op);
      if (!prefix && !top) continue;
      const auto count = std::ranges::find(body.inputs, node.inputs[1], &ProgramInput::value);
      const Dim& extent = body.values[node.inputs[0]].type.shape[prefix ? prefix->axis() : top->axis()];
      const std::optional<int64_t> most = extent.is_unknown() ? std::nullopt : upper_bound({&extent, 1});
      if (count == body.inputs.end() || !most) continue;
      std::optional<int64_t>& bound = arguments[static_cast<size_t>(count - body.inputs.begin())].most_value;
      bound = std::min(bound.value_or(*most), *most);
      has_symbol = true;
    }
    if (!has_symbol) arguments.clear();
    return arguments;
  }

  /// The body has no program if the region has no useful bounds. Otherwise the region's outputs get bounds.
  opr::Body bounded_body(Program& program, const CutRegion& region, const Place& place) try {
    const std::vector<rewrite::Argument> arguments = bounded_arguments(program, region);
    if (arguments.empty()) return {};
    const opr::Body open{{region.body.arguments}, std::make_shared<const Program>(region.body.program)};
    rewrite::SpecialisedBody folded = rewrite::specialise_body(
        open, arguments, place.shapes, symbol_count_, [&](Program nodes, const ShapeChoice& shapes) {
          nodes.cpu = &cpu_;
          return prune(rewrite::infer_and_fold(std::move(nodes), shapes, cpu_, cache_));
        });
    for (const Node& node : folded.program.nodes) {
      for (const ValueId id : node.outputs) {
        const VarType& type = folded.program.values[id].type;
        if (type.has_known_shape() && !type.constant && !is_usefully_bounded(type)) return {};
      }
    }
    symbol_count_ = folded.program.symbol_count;
    const bool was_in_bounded_body = std::exchange(is_in_bounded_body_, true);
    folded.program = wrap(std::move(folded.program), {folded.shapes, place.depth + 1, place.may_plan_late});
    is_in_bounded_body_ = was_in_bounded_body;
    const std::vector<ValueId> results = folded.program.outputs();
    for (size_t i = 0; i < results.size(); ++i) {
      Value& output = program.values[region.outputs[i]];
      if (!output.type.has_known_shape()) output.most_shape = folded.result(results[i]).most_shape;
    }
    return {std::move(folded.call), std::make_shared<const Program>(std::move(folded.program))};
  } catch (const InvalidArgument&) {
    return {};  // The nodes fail for symbolic sizes, but may be sound for those of the run.
  }

  OperatorPtr wrap_bodies(const opr::ControlOp& op, const Place& outer) {
    std::vector<opr::Body> bodies = op.bodies();
    for (opr::Body& body : bodies) {
      if (!body.program) continue;
      Place place = outer;
      place.may_plan_late = outer.may_plan_late && op.form().kind == ControlKind::kIf;
      for (const BodySymbol& symbol : body.call.symbols) place.shapes.symbols[symbol.name] = symbol.dim();
      body.program = std::make_shared<const Program>(wrap(prune(*body.program), place));
    }
    return std::make_shared<const opr::ControlOp>(op.form(), std::move(bodies));
  }

  bool has_planner_;
  const CpuBackend& cpu_;
  WeightCache& cache_;
  size_t symbol_count_;
  size_t useful_bytes_ = kAlwaysUsefulBytes;
  /// True inside a body with bounds, whose sizes are no measure of what the model really needs.
  bool is_in_bounded_body_ = false;
};

bool is_on_one_host_node(const Program& program, CompNode default_comp_node) {
  std::set<CompNode> named{default_comp_node};
  for (const Node& node : program.nodes) {
    const auto* const constant = as<ConstantSource>(node.op);
    named.insert({node.comp_node, constant ? constant->preferred_comp_node() : CompNode()});
  }
  named.erase(CompNode());
  return named.empty() || (named.size() == 1 && named.begin()->is_host());
}

}  // namespace

Program wrap_late_nodes(Program program, const ShapeChoice& shapes, const GraphOptions& options,
                        WeightCache& cache) {
  if (options.force_dynamic_alloc || !is_on_one_host_node(program, options.default_comp_node)) return program;
  Wrapper wrapper(program, !options.for_saving, cache);
  return wrapper.wrap(std::move(program), {shapes.with_free_symbols(), 0, !options.for_saving});
}

}  // namespace inlay::plan
