#include "loop_body.h"

#include <algorithm>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "tiled_axis.h"
#include "view_splits.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;
using TileAxis = TilingGraph::TileAxis;

bool has_no_halos(const LoopPartition& partition) {
  return std::ranges::all_of(partition.stages, [](const Stage& stage) {
    return std::ranges::all_of(stage.operands, [](const Stage::Operand& operand) {
      return !operand.producer || exec::has_no_halo(*operand.window);
    });
  });
}

// The steps that must run before a loop keep their results whole. If those are large, the loop starts after
// them, and leaves them to an earlier loop.
size_t choose_start(const TilingGraph& graph, const LoopPartition& partition) {
  size_t start = partition.inside.front();
  const auto made_by = [&](size_t step) {
    size_t bytes = 0;
    for (const ValueId id : graph.program.nodes[step].outputs) bytes += graph.memory.own_bytes(id);
    return step > partition.inside.front() ? bytes : 0;
  };
  size_t still_to_make = 0;
  for (const size_t step : partition.before) still_to_make += made_by(step);
  size_t least = graph.live.before[start] + still_to_make;
  for (const size_t step : partition.before) {
    still_to_make -= made_by(step);
    const size_t whole_bytes = graph.live.before[step + 1] + still_to_make;
    if (made_by(step) == 0 || step > partition.inside.back() || 2 * whole_bytes > least) continue;
    least = whole_bytes;
    start = step + 1;
  }
  return start;
}

bool share_an_axis(const Split& a, const Split& b) {
  for (size_t input = 0; input < a.windows.size(); ++input) {
    if (a.windows[input] && b.windows[input] && a.windows[input]->axis == b.windows[input]->axis) return true;
  }
  return a.along == b.along;
}

class BodyBuilder {
 public:
  BodyBuilder(const TilingGraph& graph, const LoopRange& range, const LoopPartition& partition)
      : graph_(graph), program_(graph.program), range_(range), partition_(partition) {}

  TilingGraph run() && {
    body_.program = {.values = program_.values, .cpu = program_.cpu};
    body_.threads = graph_.threads;
    for (const TilingGraph::Tensor& tensor : graph_.tensors) body_.tensors.push_back({tensor.bytes});
    // All that the loop does not make lies in one chunk without a size.
    body_.memory.tensors.resize(body_.tensors.size());
    body_.memory.chunks.resize(1);
    const auto largest = std::ranges::max_element(
        partition_.stages, {}, [](const Stage& stage) { return stage.row_bytes * stage.extent; });
    turns_ = floor_div(rows(static_cast<size_t>(largest - partition_.stages.begin())), largest->unit);
    for (size_t index = 0; index < partition_.stages.size(); ++index) add_step(index);
    const CompNode comp_node = body_.program.nodes.back().comp_node;
    body_.program.nodes.push_back({.op = std::make_shared<const SinkOp>(SinkOp::Kind::kCallback, 0),
                                   .inputs = whole_results_,
                                   .comp_node = comp_node});
    body_.memory.nodes.push_back({.reads = whole_results_, .comp_node = comp_node});
    body_.operations.emplace_back();
    body_.update();
    for (size_t step = 0; step < partition_.stages.size(); ++step) add_overwrites(step);
    body_.update();
    return std::move(body_);
  }

 private:
  const Node& node_of(size_t index) const { return program_.nodes[partition_.inside[index]]; }
  const TileAxis& axis_of(size_t index) const {
    return *graph_.axis_in(partition_.inside[index], range_.group);
  }

  Dim rows(size_t index) const {
    const auto [value, axis] = rows_of(node_of(index), axis_of(index).split);
    return program_.values[value].type.shape[axis];
  }

  void add_step(size_t index) {
    const Stage& stage = partition_.stages[index];
    const Node& node = body_.program.nodes.emplace_back(node_of(index));
    const int64_t tile_rows = std::min(stage.unit, stage.extent);
    const ValueId result = node.outputs[0];
    const bool is_view = stage.result == Result::kView;
    const bool is_whole = stage.result == Result::kWhole || stage.result == Result::kCombined;
    if (is_whole) whole_results_.push_back(result);
    if (stage.result != Result::kCombined)
      body_.tensors[result].bytes = static_cast<size_t>(stage.row_bytes * tile_rows);
    body_.memory.tensors[result] = {body_.memory.chunks.size(), is_whole, is_view};
    // What the default plan keeps in a caller's buffer is overwritten there until it is that output.
    const bool is_free = is_whole || is_view ||
                         (graph_.memory.own_bytes(result) == 0 && !graph_.is_view(partition_.inside[index]));
    body_.memory.chunks.push_back({node.comp_node, true, is_free ? 0 : body_.tensors[result].bytes});
    body_.memory.nodes.push_back(
        {.reads = graph_.reads(partition_.inside[index]),
         .writes = node.outputs,
         .comp_node = node.comp_node,
         .is_view = is_view,
         .scratch_bytes =
             is_view ? 0 : static_cast<size_t>(stage.scratch_bytes + stage.scratch_row_bytes * tile_rows)});
    const double share = static_cast<double>(tile_rows) / static_cast<double>(stage.extent);
    for (const Stage::Operand& operand : stage.operands) {
      if (operand.producer || !operand.window) continue;
      body_.tensors[operand.value].bytes =
          static_cast<size_t>(share * static_cast<double>(graph_.tensors[operand.value].bytes));
    }
    body_.operations.push_back(describe_turn(index, share));
  }

  TilingGraph::OuterTile outer_tile(size_t index) const {
    const Stage& stage = partition_.stages[index];
    TilingGraph::OuterTile tile{axis_of(index)};
    tile.axis.unit = stage.unit;
    if (stage.result == Result::kCombined) return tile;
    const Value& value = program_.values[node_of(index).outputs[0]];
    VarType type{value.type.dtype, value.type.shape};
    type.shape[std::get<size_t>(tile.axis.split.along)] = std::min(stage.unit, stage.extent);
    if (stage.result != Result::kView) {
      tile.region = Region::dense(type, value.order);
    } else if (const std::optional<Region>& viewed =
                   body_.operations[*stage.operands[0].producer].outer->region) {
      tile.region = apply_view(*viewed, *graph_.operations[partition_.inside[index]].forwarding.view, type);
    }
    return tile;
  }

  TilingGraph::Operation describe_turn(size_t index, double share) const {
    const Stage& stage = partition_.stages[index];
    const size_t step = partition_.inside[index];
    TilingGraph::Operation operation = graph_.operations[step];
    operation.outer = std::make_shared<const TilingGraph::OuterTile>(outer_tile(index));
    operation.tile_axes.clear();
    if (may_be_cut_again(index))
      operation.tile_axes = operation.forwarding.view ? axes_of_view(index) : axes_of_operator(index);
    if (stage.result == Result::kView) return operation;
    if (graph_.is_view(step)) operation.moved_bytes = 2 * static_cast<double>(stage.row_bytes * stage.extent);
    operation.flops *= share;
    operation.moved_bytes *= share;
    // Each turn but the first reads again what is not tiled, such as weights.
    const Abilities::Costs costs = program_.abilities(node_of(index)).costs();
    for (const Stage::Operand& operand : stage.operands) {
      if (operand.window) continue;
      operation.moved_bytes += (1 - share) * static_cast<double>(graph_.tensors[operand.value].bytes) *
                               costs.moved_bytes_per_nanosecond / costs.reread_bytes_per_nanosecond;
    }
    return operation;
  }

  // A kernel is told where its tile lies on one axis only, which in an inner loop is that loop's. So on the
  // outer axis the operator must be a built-in one that maps each row to the same row, wherever it lies.
  bool may_be_cut_again(size_t index) const {
    const Stage& stage = partition_.stages[index];
    const Node& node = node_of(index);
    const TilingGraph::Operation& operation = graph_.operations[partition_.inside[index]];
    const Dim extent = rows(index);
    if (stage.result == Result::kCombined || !operation.writes_any_strides || extent != turns_ * stage.unit ||
        floor_div(extent, stage.unit) != turns_)
      return false;
    const VarTypes inputs = program_.types_of(node.inputs);
    const VarTypes outputs = program_.types_of(node.outputs);
    const bool is_view = operation.forwarding.view.has_value();
    bool has_window = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!is_view && node.op->input_use(i) == InputUse::kDeviceValue && !program_.reads_any_strides(node, i))
        return false;
      const std::optional<InputWindow>& window = stage.operands[i].window;
      if (!window) continue;
      has_window = true;
      if (!exec::has_no_halo(*window) || (!is_view && window->step != window->divisor) ||
          inputs[i].shape[window->axis] * window->divisor != extent * window->step ||
          (inputs[i].constant && program_.abilities(node).packing({node.op, inputs, outputs}, i)))
        return false;
    }
    return has_window;
  }

  std::vector<TileAxis> axes_of_operator(size_t index) const {
    const TileAxis& outer = axis_of(index);
    std::vector<TileAxis> axes;
    for (const TileAxis& tiled : graph_.operations[partition_.inside[index]].tile_axes) {
      if (!share_an_axis(tiled.split, outer.split)) axes.push_back(tiled);
    }
    // Where a reshape has merged the samples with their tokens, a tile still has many rows.
    if (partition_.stages[index].unit > outer.alignment)
      axes.emplace_back(outer).extent = partition_.stages[index].unit;
    return axes;
  }

  // A tile of one sample lets a reshape keep axes that it merges with the batch in the whole tensor.
  std::vector<TileAxis> axes_of_view(size_t index) const {
    const Stage& stage = partition_.stages[index];
    const Node& node = node_of(index);
    const InputWindow& window = *stage.operands[0].window;
    const VarType& result = program_.values[node.outputs[0]].type;
    Dims input = program_.values[node.inputs[0]].type.shape;
    Dims output = result.shape;
    input[window.axis] = Rows{0, stage.unit}.through(window).count();
    output[std::get<size_t>(axis_of(index).split.along)] = stage.unit;
    const TilingGraph::Operation& operation = graph_.operations[partition_.inside[index]];
    std::vector<TileAxis> axes;
    for (Split& split : splits_of(*operation.forwarding.view, input, output)) {
      const size_t axis = std::get<size_t>(split.along);
      TileAxis tiled{.extent = upper_bound({&output[axis], 1}).value_or(0),
                     .alignment = split.windows[0] ? split.windows[0]->divisor : 0,
                     .row_stride = upper_bound(std::span(output).subspan(axis + 1)).value_or(1)};
      if (!split.windows[0] || !is_moderate(*split.windows[0]) || tiled.extent <= tiled.alignment) continue;
      split.windows.resize(node.inputs.size());
      tiled.split = std::move(split);
      axes.push_back(std::move(tiled));
    }
    return axes;
  }

  static bool is_moderate(const InputWindow& window) {
    constexpr int64_t kLargestTerm = 1 << 20;
    return std::max({window.step, window.divisor, -window.first, window.last}) <= kLargestTerm;
  }

  void add_overwrites(size_t step) {
    for (const Stage::Operand& operand : partition_.stages[step].operands) {
      if (operand.may_be_overwritten && body_.may_lie_over(step, operand.value))
        body_.memory.nodes[step].overwrites.push_back(
            {operand.value, body_.memory.chunk_bytes(operand.value)});
    }
  }

  const TilingGraph& graph_;
  const Program& program_;
  LoopRange range_;
  const LoopPartition& partition_;
  /// Of the outer loop.
  Dim turns_;
  std::vector<ValueId> whole_results_;
  TilingGraph body_;
};

}  // namespace

std::vector<LoopRange> find_outer_ranges(const TilingGraph& graph, int64_t& effort) {
  std::vector<LoopRange> ranges;
  for (size_t group = 0; group < graph.axis_groups.size(); ++group) {
    const std::vector<size_t>& steps = graph.axis_groups[group];
    // A partition keeps the last steps of its range, so the ranges are found from last to first.
    for (LoopRange rest{group, steps.front(), steps.back() + 1}; rest.first + 1 < rest.end && effort > 0;) {
      LoopPartition partition = partition_range(graph, rest);
      effort -= static_cast<int64_t>(rest.end - rest.first);
      if (partition.inside.empty()) break;
      rest.end = choose_start(graph, partition);
      partition = partition_range(graph, {group, rest.end, partition.inside.back() + 1});
      if (partition.inside.size() >= 2 && has_no_halos(partition))
        ranges.push_back({group, partition.inside.front(), partition.inside.back() + 1});
    }
  }
  return ranges;
}

TilingGraph make_body(const TilingGraph& graph, const LoopRange& range, const LoopPartition& partition) {
  return BodyBuilder(graph, range, partition).run();
}

LoopPartition partition_body(const TilingGraph& body, std::vector<size_t> steps) {
  LoopPartition partition{.inside = std::move(steps)};
  std::map<ValueId, size_t> stage_of;
  for (const size_t step : partition.inside) {
    const Node& node = body.program.nodes[step];
    const TilingGraph::Operation& operation = body.operations[step];
    const TileAxis& tiled = operation.outer->axis;
    const ValueId result = node.outputs[0];
    Stage stage{.extent = tiled.extent, .unit = tiled.unit, .alignment = tiled.alignment};
    if (const auto* const how = std::get_if<Split::Combine>(&tiled.split.along)) {
      stage.result = Result::kCombined;
      if (rounds(*how)) stage.rounded_bytes = static_cast<int64_t>(body.tensors[result].bytes);
    } else if (body.is_view(step)) {
      stage.result = Result::kView;
    } else if (body.is_whole_result(result)) {
      stage.result = Result::kWhole;
    }
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      Stage::Operand& operand =
          stage.operands.emplace_back(std::nullopt, tiled.split.windows[input], node.inputs[input]);
      const auto producer = stage_of.find(operand.value);
      if (!operand.window || producer == stage_of.end()) continue;
      operand.producer = producer->second;
      operand.may_be_overwritten =
          std::ranges::count(operation.forwarding.overwrites, input, &MayOverwrite::input) > 0;
    }
    stage_of[result] = partition.stages.size();
    partition.stages.push_back(std::move(stage));
  }
  return partition;
}

}  // namespace inlay::plan
