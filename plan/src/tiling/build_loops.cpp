#include "build_loops.h"

#include <algorithm>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/exec/loop.h"
#include "inlay/mem/pack.h"
#include "inlay/rewrite/count_work.h"
#include "passes.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;

constexpr int64_t kRangeAlignment = 64;
// A loop's ranges are short-lived, and pack with little search.
constexpr int64_t kPackEffort = 1'000'000;

VarType with_rows(const VarType& type, size_t axis, int64_t rows) {
  VarType tile{type.dtype, type.shape};
  tile.shape[axis] = rows;
  return tile;
}

/// Unknown if the sum overflows, as a single node's work is.
Dim add_work(const Dim& a, const Dim& b) {
  try {
    return a + b;
  } catch (const InvalidArgument&) {
    return Dim::unknown();
  }
}

class LoopBuilder {
 public:
  LoopBuilder(const TilingGraph& graph, const LoopChoice& choice, const LoopPartition& partition,
              BoundMethod bound_method)
      : graph_(graph),
        program_(graph.program),
        choice_(choice),
        partition_(partition),
        bound_method_(bound_method),
        timings_(time_stages(partition.stages, choice.tile_size)) {}

  Node run() && {
    const Node& first = program_.nodes[partition_.inside.front()];
    const Node& last = program_.nodes[partition_.inside.back()];
    node_ = {.name = fmt::format("{} to {}", first.name, last.name),
             .comp_node = last.comp_node,
             .priority = last.priority,
             .origin = last.origin};
    loop_.stages.resize(partition_.stages.size());
    for (size_t index = 0; index < loop_.stages.size(); ++index) add_stage(index);
    place_ranges();
    for (const Overwrite& offer : find_overwrites(graph_, choice_.range, partition_)) {
      if (is_safe(offer, partition_.stages, timings_))
        loop_.overwrites.push_back(
            {*loop_.stages[offer.writer].output, input_for(offer.value, InputUse::kDeviceValue)});
    }
    node_.op = std::make_shared<const exec::LoopOp>(std::move(loop_));
    return std::move(node_);
  }

 private:
  size_t input_for(ValueId id, InputUse use) {
    const auto [entry, is_new] = inputs_.try_emplace({id, use}, node_.inputs.size());
    if (is_new) {
      node_.inputs.push_back(id);
      loop_.inputs.push_back({use});
    }
    return entry->second;
  }

  size_t add_range(std::string name, VarType type, size_t first_stage, size_t last_stage,
                   bool lasts = false) {
    Dims factors = type.shape;
    factors.emplace_back(type.dtype.size());
    const auto size = static_cast<size_t>(upper_bound(factors, bound_method_).value());
    loop_.ranges.push_back({std::move(name), std::move(type), size, first_stage, last_stage + 1, lasts});
    return loop_.ranges.size() - 1;
  }

  void add_stage(size_t index) {
    const size_t step = partition_.inside[index];
    const Node& node = program_.nodes[step];
    const Stage& planned = partition_.stages[index];
    const VarType& type = program_.values[node.outputs[0]].type;
    const OperatorPtr view = as_known_view(program_, node);
    exec::Stage& stage = loop_.stages[index];
    stage.op = view ? view : node.op;
    stage.name = node.name;
    stage.type = {type.dtype, type.shape};
    stage.split = graph_.axis_in(step, choice_.range.group)->split;
    stage.split.windows.resize(view ? 1 : node.inputs.size());
    stage.result = planned.result;
    stage.most_rows = planned.extent;
    stage.alignment = planned.alignment;
    stage.timing = timings_[index];
    for (size_t i = 0; i < stage.split.windows.size(); ++i) {
      const Stage::Operand& operand = planned.operands[i];
      const size_t input = operand.producer ? 0 : input_for(node.inputs[i], node.op->input_use(i));
      stage.operands.push_back({operand.producer, input, operand.may_be_overwritten});
      if (!operand.window && !program_.reads_any_strides(node, i))
        loop_.inputs[input].accepts_strides = false;
    }
    if (planned.result == Result::kView) return;
    const rewrite::Work work = rewrite::count_work(program_, node);
    loop_.flops = add_work(loop_.flops, work.flops);
    loop_.bytes = add_work(loop_.bytes, work.bytes);
    add_result(index, node.outputs[0]);
    if (!view) add_scratch(index, node);
  }

  void add_result(size_t index, ValueId id) {
    exec::Stage& stage = loop_.stages[index];
    if (stage.result != Result::kLineBuffer) {
      stage.output = node_.outputs.size();
      node_.outputs.push_back(id);
      return;
    }
    const Value& value = program_.values[id];
    const StageTiming& timing = stage.timing;
    stage.line_buffer_order = value.order;
    stage.line_buffer = add_range(value.name, with_rows(value.type, stage.axis(), timing.capacity), index,
                                  timing.last_reader, timing.slide_period > 0);
    if (timing.slide_period > 0 || timing.halo == 0) return;
    stage.halo =
        add_range(value.name + ":halo", with_rows(value.type, stage.axis(), timing.halo), index, index, true);
    loop_.stages[timing.last_reader].last_reads.push_back(index);
  }

  // Some kernels need contiguous tensors, and users' kernels a workspace. Each is sized for the largest tile.
  void add_scratch(size_t index, const Node& node) {
    exec::Stage& stage = loop_.stages[index];
    const Rows rows{0, std::min(stage.timing.tile_rows, stage.most_rows)};
    VarTypes tiles = program_.types_of(node.inputs);
    for (size_t i = 0; i < tiles.size(); ++i) {
      const std::optional<InputWindow>& window = stage.split.windows[i];
      if (!window) continue;
      const int64_t whole = upper_bound({&tiles[i].shape[window->axis], 1}, bound_method_).value();
      tiles[i] = with_rows(tiles[i], window->axis, std::min(rows.through(*window).count(), whole));
      if (!program_.reads_any_strides(node, i))
        stage.operands[i].staging =
            add_range(program_.values[node.inputs[i]].name + ":copy", tiles[i], index, index);
    }
    if (stage.result == Result::kCombined) {
      stage.staging = add_range(node.name + ":tile", stage.type, index, index);
      if (keeps_remainders(partition_.stages[index], stage.timing))
        stage.remainders = add_range(node.name + ":remainders", stage.type, index, index, true);
    } else if (!program_.writes_any_strides(node)) {
      stage.staging =
          add_range(node.name + ":tile", with_rows(stage.type, stage.axis(), rows.end), index, index);
    }
    const auto* const custom = as<CustomOperator>(node.op);
    if (const Dim bytes = custom ? custom->workspace_bytes(tiles) : 0; bytes != 0)
      stage.scratch = add_range(node.name + ":scratch", {dtype::Uint8(), {bytes}}, index, index);
  }

  void place_ranges() {
    std::vector<mem::Buffer> shared;
    for (exec::ScratchRange& range : loop_.ranges) {
      const int64_t size = ceil_div(range.size, kRangeAlignment).value() * kRangeAlignment;
      if (range.lasts) {
        range.offset = loop_.lasting_bytes;
        loop_.lasting_bytes += static_cast<size_t>(size);
      } else {
        shared.push_back({.lower = static_cast<int64_t>(range.first_stage),
                          .upper = static_cast<int64_t>(range.end_stage),
                          .size = size,
                          .alignment = kRangeAlignment});
      }
    }
    const mem::Placement placement = mem::pack(shared, {.effort = kPackEffort});
    auto offset = placement.offsets.begin();
    for (exec::ScratchRange& range : loop_.ranges) {
      if (!range.lasts) range.offset = loop_.lasting_bytes + static_cast<size_t>(*offset++);
    }
    loop_.scratch_bytes = loop_.lasting_bytes + static_cast<size_t>(placement.height);
  }

  const TilingGraph& graph_;
  const Program& program_;
  const LoopChoice& choice_;
  const LoopPartition& partition_;
  BoundMethod bound_method_;
  std::vector<StageTiming> timings_;
  std::map<std::pair<ValueId, InputUse>, size_t> inputs_;
  exec::Loop loop_;
  Node node_;
};

}  // namespace

Program build_loops(const TilingGraph& graph, std::span<const LoopChoice> choices, BoundMethod bound_method) {
  Program program = graph.program;
  program.nodes.clear();
  const auto keep = [&](size_t step) { program.nodes.push_back(graph.program.nodes[step]); };
  size_t next = 0;
  for (const LoopChoice& choice : choices) {
    while (next < choice.range.first) keep(next++);
    const LoopPartition partition = partition_range(graph, choice.range);
    std::ranges::for_each(partition.before, keep);
    program.nodes.push_back(LoopBuilder(graph, choice, partition, bound_method).run());
    std::ranges::for_each(partition.after, keep);
    next = choice.range.end;
  }
  while (next < graph.operations.size()) keep(next++);
  return program;
}

}  // namespace inlay::plan
