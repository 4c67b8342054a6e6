#include "loop_partition.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "tiled_axis.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;

class Partitioner {
 public:
  Partitioner(const TilingGraph& graph, const LoopRange& range)
      : graph_(graph), range_(range), marks_(range.end - range.first) {}

  LoopPartition run() && {
    for (size_t step = range_.end; step-- > range_.first;) mark(step);
    for (size_t step = range_.first; step < range_.end; ++step) place(step);
    int64_t common = 0;
    for (const Stage& stage : partition_.stages) common = std::gcd(common, stage.unit / stage.alignment);
    for (Stage& stage : partition_.stages) stage.unit /= common;
    return std::move(partition_);
  }

 private:
  /// Where a step of the range runs, and where its result is read, relative to the loop.
  struct Mark {
    bool is_before = false;
    bool is_inside = false;
    bool is_read_inside = false;
    bool is_read_after = false;
    std::optional<size_t> stage;
    /// Whether the step's result will have the strides that `mem::relax` assumed. Only then is a reshape of
    /// the result sure to be a view.
    bool has_assumed_strides = false;
  };

  Mark* mark_of_producer(ValueId id) {
    const size_t producer = graph_.tensors[id].producer;
    return producer >= range_.first && producer < range_.end ? &marks_[producer - range_.first] : nullptr;
  }

  // Steps are marked from last to first, so a step's readers have already been marked.
  void mark(size_t index) {
    const TilingGraph::Operation& operation = graph_.operations[index];
    const Node& node = graph_.program.nodes[index];
    Mark& own = marks_[index - range_.first];
    own.is_before |= operation.has_side_effects;
    own.is_inside = !own.is_before && graph_.axis_in(index, range_.group) &&
                    (!graph_.is_view(index) || own.is_read_inside);
    if (own.is_inside) {
      const ValueId output = node.outputs[0];
      const std::vector<size_t>& readers = graph_.tensors[output].readers;
      own.is_read_after |= readers.empty() || readers.back() >= range_.end ||
                           !may_be_fused_away(graph_.program.values[output]);
    }
    for (const ValueId id : graph_.reads(index)) {
      Mark* const producer = mark_of_producer(id);
      if (!producer) continue;
      producer->is_before |=
          own.is_before || (own.is_inside && !graph_.reads_by_tile(index, id, range_.group));
      producer->is_read_inside |= own.is_inside;
      producer->is_read_after |= !own.is_inside || (graph_.is_view(index) && own.is_read_after);
    }
  }

  void place(size_t index) {
    Mark& own = marks_[index - range_.first];
    if (own.is_inside && graph_.is_view(index)) {
      const Mark* const producer = mark_of_producer(graph_.reads(index)[0]);
      own.is_before = !producer || !producer->stage;
    }
    if (own.is_before) return partition_.before.push_back(index);
    if (!own.is_inside || (graph_.is_view(index) && own.is_read_after)) partition_.after.push_back(index);
    if (!own.is_inside) return;
    partition_.inside.push_back(index);
    partition_.stages.push_back(make_stage(index, own));
    own.stage = partition_.stages.size() - 1;
  }

  Result find_result(size_t index, const TilingGraph::TileAxis& tiled, Mark& own) {
    const TilingGraph::Operation& operation = graph_.operations[index];
    if (!std::holds_alternative<size_t>(tiled.split.along)) return Result::kCombined;
    if (!graph_.is_view(index)) {
      // A whole result may later be placed inside a concat, which changes its strides.
      own.has_assumed_strides = !own.is_read_after;
      return own.is_read_after ? Result::kWhole : Result::kLineBuffer;
    }
    own.has_assumed_strides = mark_of_producer(graph_.reads(index)[0])->has_assumed_strides;
    return own.has_assumed_strides || std::holds_alternative<AxisView>(*operation.forwarding.view)
               ? Result::kView
               : Result::kLineBuffer;
  }

  Stage make_stage(size_t index, Mark& own) {
    const TilingGraph::Operation& operation = graph_.operations[index];
    const Node& node = graph_.program.nodes[index];
    const TilingGraph::TileAxis& tiled = *graph_.axis_in(index, range_.group);
    const auto bytes_of = [&](ValueId id) { return static_cast<int64_t>(graph_.tensors[id].bytes); };
    Stage stage{.result = find_result(index, tiled, own),
                .extent = tiled.extent,
                .unit = tiled.unit,
                .alignment = tiled.alignment};
    stage.row_bytes = bytes_of(rows_of(node, tiled.split).first) / tiled.extent;
    stage.scratch_row_bytes = static_cast<int64_t>(graph_.memory.nodes[index].scratch_bytes) / tiled.extent;
    if (const auto* const how = std::get_if<Split::Combine>(&tiled.split.along)) {
      stage.scratch_bytes = bytes_of(node.outputs[0]);
      if (rounds(*how)) stage.rounded_bytes = stage.scratch_bytes;
    } else if (!operation.writes_any_strides) {
      stage.scratch_row_bytes += stage.row_bytes;
    }
    stage.operands.reserve(node.inputs.size());
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const ValueId id = node.inputs[input];
      Stage::Operand& operand = stage.operands.emplace_back(std::nullopt, tiled.split.windows[input], id);
      if (!operand.window) continue;
      if (const Mark* const producer = mark_of_producer(id)) operand.producer = producer->stage;
      operand.may_be_overwritten =
          std::ranges::count(operation.forwarding.overwrites, input, &MayOverwrite::input) > 0;
      if (graph_.program.reads_any_strides(node, input)) continue;
      const int64_t halo = (operand.window->last - operand.window->first) / operand.window->step;
      stage.scratch_row_bytes += bytes_of(id) / tiled.extent;
      stage.scratch_bytes += bytes_of(id) / tiled.extent * std::min(halo, tiled.extent);
    }
    return stage;
  }

  const TilingGraph& graph_;
  LoopRange range_;
  std::vector<Mark> marks_;
  LoopPartition partition_;
};

}  // namespace

LoopPartition partition_range(const TilingGraph& graph, const LoopRange& range) {
  return Partitioner(graph, range).run();
}

std::vector<Overwrite> find_overwrites(const TilingGraph& graph, const LoopRange& range,
                                       const LoopPartition& partition) {
  std::set<ValueId> inputs;
  for (const Stage& stage : partition.stages) {
    for (const Stage::Operand& operand : stage.operands) {
      if (!operand.producer && operand.window && !graph.program.values[operand.value].type.constant)
        inputs.insert(operand.value);
    }
  }
  std::vector<Overwrite> found;
  for (size_t stage = 0; stage < partition.stages.size(); ++stage) {
    if (partition.stages[stage].result != Result::kWhole) continue;
    const size_t step = partition.inside[stage];
    const VarType& result = graph.program.values[graph.program.nodes[step].outputs[0]].type;
    for (const ValueId id : inputs) {
      const VarType& type = graph.program.values[id].type;
      if (graph.operations[step].outer && !graph.may_lie_over(step, id)) continue;
      if (type.dtype == result.dtype && type.shape == result.shape)
        found.push_back({stage, id, std::get<size_t>(graph.axis_in(step, range.group)->split.along)});
    }
  }
  return found;
}

}  // namespace inlay::plan
