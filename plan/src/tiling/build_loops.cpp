#include "build_loops.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/mem/pack.h"
#include "loop.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;

constexpr int64_t kBlockAlignment = 64;
// A loop's blocks are short-lived, and pack with little search.
constexpr int64_t kPackEffort = 1'000'000;

VarType with_rows(const VarType& type, size_t axis, int64_t rows) {
  VarType piece{type.dtype, type.shape};
  piece.shape[axis] = rows;
  return piece;
}

/// Unknown if it overflows, like each of the two.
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
        loop_{.stages = partition.stages, .timings = time_stages(partition.stages, choice.tile_size)} {}

  Node run() && {
    const Node& first = program_.nodes[partition_.inside.front()];
    const Node& last = program_.nodes[partition_.inside.back()];
    node_ = {.name = fmt::format("{} to {}", first.name, last.name),
             .comp_node = last.comp_node,
             .priority = last.priority,
             .origin = last.origin};
    loop_.members.resize(loop_.stages.size());
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage) add_member(stage);
    place_blocks();
    for (const Overwrite& offer : find_overwrites(graph_, choice_.range, partition_)) {
      if (is_safe(offer, loop_.stages, loop_.timings))
        loop_.overwrites.push_back({*loop_.members[offer.writer].output, input_for(offer.value)});
    }
    verify_loop(node_, loop_);
    node_.op = std::make_shared<const LoopOp>(std::move(loop_));
    return std::move(node_);
  }

 private:
  size_t input_for(ValueId id) {
    const auto index = static_cast<size_t>(std::ranges::find(node_.inputs, id) - node_.inputs.begin());
    if (index == node_.inputs.size()) {
      node_.inputs.push_back(id);
      loop_.accepts_strides.push_back(true);
    }
    return index;
  }

  size_t add_block(std::string name, VarType type, size_t first_stage, size_t last_stage,
                   bool lasts = false) {
    Dims factors = type.shape;
    factors.emplace_back(type.dtype.size());
    const auto size = static_cast<size_t>(upper_bound(factors, bound_method_).value());
    loop_.blocks.push_back({std::move(name), std::move(type), size, first_stage, last_stage + 1, lasts});
    return loop_.blocks.size() - 1;
  }

  void add_member(size_t stage) {
    const size_t step = partition_.inside[stage];
    const Node& node = program_.nodes[step];
    Loop::Member& member = loop_.members[stage];
    member.op = node.op;
    member.name = node.name;
    member.input_types = program_.types_of(node.inputs);
    member.output_type = program_.values[node.outputs[0]].type;
    member.split = graph_.axis_in(step, choice_.range.group)->split;
    member.view = graph_.operations[step].forwarding.view;
    const auto [counted, axis] = rows_of(node, member.split);
    member.extent = program_.values[counted].type.shape[axis];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Stage::Operand& operand = loop_.stages[stage].operands[i];
      const bool is_outside = !operand.producer && node.op->input_use(i) == InputUse::kDeviceValue;
      member.inputs.push_back(is_outside ? std::optional(input_for(node.inputs[i])) : std::nullopt);
      if (is_outside && !operand.window && !node.op->accepts_strides(i))
        loop_.accepts_strides[*member.inputs[i]] = false;
    }
    member.staged_inputs.resize(node.inputs.size());
    if (loop_.stages[stage].result == Result::kView) return;
    const rewrite::Work work = rewrite::count_work(program_, node);
    loop_.work = {add_work(loop_.work.flops, work.flops), add_work(loop_.work.bytes, work.bytes)};
    add_result(stage, node.outputs[0]);
    if (!member.view) add_scratch(stage, node);
  }

  void add_result(size_t stage, ValueId id) {
    Loop::Member& member = loop_.members[stage];
    const Value& value = program_.values[id];
    if (loop_.stages[stage].result != Result::kLineBuffer) {
      member.output = node_.outputs.size();
      node_.outputs.push_back(id);
      loop_.outputs.push_back(value.type);
      return;
    }
    const StageTiming& timing = loop_.timings[stage];
    const VarType held = with_rows(value.type, member.axis(), timing.capacity);
    member.rolling = Region::dense(held, value.order);
    member.rolling.shape = value.type.shape;
    const bool is_channels_last = value.order == AxisOrder::kChannelsLast && held.rank() > 2;
    const auto depth = [&](size_t axis) { return is_channels_last && axis == 1 ? held.rank() : axis; };
    member.outer_positions = 1;
    for (size_t axis = 0; axis < held.rank(); ++axis) {
      if (depth(axis) < depth(member.axis()))
        member.outer_positions = member.outer_positions * held.shape[axis];
    }
    member.buffer = add_block(value.name, held, stage, timing.last_reader, timing.slide_period > 0);
    if (timing.slide_period > 0 || timing.halo == 0) return;
    member.carry = add_block(value.name + ":carry", with_rows(value.type, member.axis(), timing.halo), stage,
                             stage, true);
    loop_.members[timing.last_reader].last_reads.push_back(stage);
  }

  // Users' operators may need contiguous tensors and a workspace. Each is sized for the largest piece.
  void add_scratch(size_t stage, const Node& node) {
    Loop::Member& member = loop_.members[stage];
    const Rows rows{0, std::min(loop_.timings[stage].tile_rows, loop_.stages[stage].extent)};
    VarTypes pieces = member.input_types;
    for (size_t i = 0; i < pieces.size(); ++i) {
      const std::optional<InputWindow>& window = member.split.windows[i];
      if (!window) continue;
      const int64_t whole = upper_bound({&pieces[i].shape[window->axis], 1}, bound_method_).value();
      pieces[i] = with_rows(pieces[i], window->axis, std::min(rows.through(*window).count(), whole));
      if (!node.op->accepts_strides(i))
        member.staged_inputs[i] =
            add_block(program_.values[node.inputs[i]].name + ":copy", pieces[i], stage, stage);
    }
    if (loop_.stages[stage].result == Result::kCombined) {
      member.staged_output = add_block(node.name + ":piece", member.output_type, stage, stage);
      if (keeps_remainders(loop_.stages[stage], loop_.timings[stage]))
        member.remainders = add_block(node.name + ":remainders", member.output_type, stage, stage, true);
    } else if (!writes_any_strides(node)) {
      member.staged_output = add_block(node.name + ":piece",
                                       with_rows(member.output_type, member.axis(), rows.end), stage, stage);
    }
    const auto* const custom = as<CustomOperator>(node.op);
    if (const Dim bytes = custom ? custom->workspace_bytes(pieces) : 0; bytes != 0)
      member.workspace = add_block(node.name + ":scratch", {dtype::Uint8(), {bytes}}, stage, stage);
  }

  void place_blocks() {
    std::vector<mem::Buffer> shared;
    for (Loop::Block& block : loop_.blocks) {
      const int64_t size = ceil_div(block.size, kBlockAlignment).value() * kBlockAlignment;
      if (block.lasts) {
        block.offset = loop_.lasting_bytes;
        loop_.lasting_bytes += static_cast<size_t>(size);
      } else {
        shared.push_back({.lower = static_cast<int64_t>(block.first_stage),
                          .upper = static_cast<int64_t>(block.end_stage),
                          .size = size,
                          .alignment = kBlockAlignment});
      }
    }
    const mem::Placement placement = mem::pack(shared, {.effort = kPackEffort});
    auto offset = placement.offsets.begin();
    for (Loop::Block& block : loop_.blocks) {
      if (!block.lasts) block.offset = loop_.lasting_bytes + static_cast<size_t>(*offset++);
    }
    loop_.scratch_bytes = loop_.lasting_bytes + static_cast<size_t>(placement.height);
  }

  const TilingGraph& graph_;
  const Program& program_;
  const LoopChoice& choice_;
  const LoopPartition& partition_;
  BoundMethod bound_method_;
  Loop loop_;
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
