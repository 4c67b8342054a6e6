#include "build_loops.h"

#include <algorithm>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/exec/loop.h"
#include "inlay/mem/pack.h"
#include "inlay/rewrite/count_work.h"
#include "loop_body.h"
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

/// A loop, and its node but for the operator.
struct BuiltLoop {
  Node node;
  exec::Loop loop;
};

/// An inner loop, and the first of the outer loop's stages that it runs.
struct BuiltInnerLoop {
  size_t first_stage = 0;
  BuiltLoop built;
};

class LoopBuilder {
 public:
  /// A loop of a program, or an inner loop if `graph` is a body.
  LoopBuilder(const TilingGraph& graph, const LoopChoice& choice, const LoopPartition& partition,
              BoundMethod bound_method)
      : graph_(graph),
        program_(graph.program),
        range_(choice.range),
        partition_(partition),
        bound_method_(bound_method),
        timings_(time_stages(partition.stages, choice.tile_size)) {}

  /// The outer loop around a body.
  LoopBuilder(const TilingGraph& body, const LoopPartition& partition,
              std::vector<BuiltInnerLoop> inner_loops, BoundMethod bound_method)
      : graph_(body),
        program_(body.program),
        partition_(partition),
        bound_method_(bound_method),
        timings_(time_stages(partition.stages, {})) {
    for (auto& [first_stage, built] : inner_loops) {
      const size_t last_stage = first_stage + built.loop.stages.size() - 1;
      const size_t scratch = add_range(built.node.name + ":scratch",
                                       {dtype::Uint8(), {built.loop.scratch_bytes}}, first_stage, last_stage);
      loop_.inner_loops.push_back({first_stage, scratch, std::move(built.loop)});
      inner_inputs_[first_stage] = std::move(built.node.inputs);
    }
  }

  BuiltLoop run() && {
    const Node& first = program_.nodes[partition_.inside.front()];
    const Node& last = program_.nodes[partition_.inside.back()];
    node_ = {.name = fmt::format("{} to {}", first.name, last.name),
             .comp_node = last.comp_node,
             .priority = last.priority,
             .origin = last.origin};
    loop_.stages.resize(partition_.stages.size());
    for (size_t index = 0; index < loop_.stages.size(); ++index)
      loop_.stages[index].result = partition_.stages[index].result;
    if (is_outer()) choose_overwrites();
    for (size_t index = 0; index < loop_.stages.size(); ++index) add_stage(index);
    place_ranges();
    for (const Overwrite& offer :
         is_outer() ? std::vector<Overwrite>() : find_overwrites(graph_, *range_, partition_)) {
      if (is_safe(offer, partition_.stages, timings_))
        loop_.overwrites.push_back(
            {*loop_.stages[offer.writer].output, input_for(offer.value, InputUse::kDeviceValue)});
    }
    return {std::move(node_), std::move(loop_)};
  }

 private:
  bool is_outer() const { return !range_; }

  // What a stage of an inner loop uses is in use from that loop's first stage to its last.
  size_t first_beside(size_t stage) const {
    const exec::InnerLoop* const inner = loop_.inner_loop_of(stage);
    return inner ? inner->first_stage : stage;
  }
  size_t last_beside(size_t stage) const {
    const exec::InnerLoop* const inner = loop_.inner_loop_of(stage);
    return inner ? inner->end_stage() - 1 : stage;
  }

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
    const TilingGraph::TileAxis* const outer =
        graph_.operations[step].outer ? &graph_.operations[step].outer->axis : nullptr;
    if (outer && !is_outer()) stage.type = with_rows(type, std::get<size_t>(outer->split.along), outer->unit);
    stage.split = is_outer() ? outer->split : graph_.axis_in(step, range_->group)->split;
    stage.split.windows.resize(view ? 1 : node.inputs.size());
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
    const bool has_twin = loop_.inner_loop_of(index) != nullptr;
    if (has_twin && !loop_.innermost(index).output) {
      stage.result = Result::kInInnerLoop;
      return;
    }
    add_result(index, node.outputs[0]);
    if (!view && !has_twin) add_scratch(index, node);
  }

  void add_result(size_t index, ValueId id) {
    exec::Stage& stage = loop_.stages[index];
    if (stage.result != Result::kLineBuffer) {
      stage.output = stage.overwritten ? loop_.stages[*stage.overwritten].output : node_.outputs.size();
      node_.outputs.resize(std::max(node_.outputs.size(), *stage.output + 1));
      node_.outputs[*stage.output] = id;
      return;
    }
    const Value& value = program_.values[id];
    const StageTiming& timing = stage.timing;
    stage.line_buffer_order = value.order;
    stage.line_buffer =
        add_range(value.name, with_rows(stage.type, stage.axis(), timing.capacity), first_beside(index),
                  last_beside(timing.last_reader), timing.slide_period > 0);
    if (timing.slide_period > 0 || timing.halo == 0) return;
    stage.halo =
        add_range(value.name + ":halo", with_rows(stage.type, stage.axis(), timing.halo), index, index, true);
    loop_.stages[timing.last_reader].last_reads.push_back(index);
  }

  /// The tensors that a stage's kernel, or its inner loop, can write the stage's result over.
  std::vector<ValueId> offered_for(size_t index) const {
    std::vector<ValueId> offered;
    if (const exec::InnerLoop* const inner = loop_.inner_loop_of(index)) {
      for (const MayOverwrite& offer : inner->loop.overwrites) {
        if (offer.output == loop_.innermost(index).output)
          offered.push_back(inner_inputs_.at(inner->first_stage)[offer.input]);
      }
      return offered;
    }
    const std::vector<Stage::Operand>& operands = partition_.stages[index].operands;
    for (const Stage::Operand& operand : operands) {
      if (operand.may_be_overwritten &&
          std::ranges::count(operands, operand.value, &Stage::Operand::value) == 1)
        offered.push_back(operand.value);
    }
    return offered;
  }

  /// The stage whose tile this one's can be written over, as nothing reads that tile later or in another way.
  std::optional<size_t> find_overwritten(size_t index, const std::vector<bool>& is_taken) const {
    for (const ValueId id : offered_for(index)) {
      if (!graph_.may_lie_over(partition_.inside[index], id)) continue;
      const auto holder = static_cast<size_t>(
          std::ranges::find(partition_.inside, graph_.use_of(id).first_step) - partition_.inside.begin());
      const auto reads_otherwise = [&](const Stage::Operand& operand) {
        return operand.producer && operand.value != id &&
               graph_.memory.tensors[operand.value].chunk == graph_.memory.tensors[id].chunk;
      };
      bool is_free = holder < first_beside(index) && timings_[holder].last_reader <= last_beside(index) &&
                     !is_taken[holder];
      for (size_t reader = first_beside(index); is_free && reader <= last_beside(index); ++reader)
        is_free = std::ranges::none_of(partition_.stages[reader].operands, reads_otherwise);
      if (is_free && (loop_.stages[index].result != Result::kWhole || may_lie_in_output(id, index)))
        return holder;
    }
    return std::nullopt;
  }

  /// An output's strides are not known yet, so no reshape may count on being a view of it.
  bool may_lie_in_output(ValueId id, size_t writer) const {
    const ValueId result = program_.nodes[partition_.inside[writer]].outputs[0];
    return !graph_.memory.tensors[id].is_view &&
           program_.values[id].type.dtype == program_.values[result].type.dtype && !is_reshaped(id);
  }

  bool is_reshaped(ValueId id) const {
    return std::ranges::any_of(graph_.tensors[id].readers, [&](size_t step) {
      return graph_.is_view(step) &&
             (!std::holds_alternative<AxisView>(*graph_.operations[step].forwarding.view) ||
              is_reshaped(program_.nodes[step].outputs[0]));
    });
  }

  // From last to first, since a tile that an output's is written over needs no line buffer either.
  void choose_overwrites() {
    std::vector<bool> is_taken(loop_.stages.size());
    for (size_t index = loop_.stages.size(); index-- > 0;) {
      exec::Stage& stage = loop_.stages[index];
      if (stage.result != Result::kLineBuffer && stage.result != Result::kWhole) continue;
      stage.overwritten = find_overwritten(index, is_taken);
      if (!stage.overwritten) continue;
      is_taken[*stage.overwritten] = true;
      loop_.stages[*stage.overwritten].result = stage.result;
    }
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
    std::vector<std::optional<size_t>> beneath(loop_.ranges.size());
    for (const exec::Stage& stage : loop_.stages) {
      if (stage.line_buffer && stage.overwritten)
        beneath[*stage.line_buffer] = loop_.stages[*stage.overwritten].line_buffer;
    }
    std::vector<mem::Buffer> shared;
    std::vector<size_t> buffer_of(loop_.ranges.size());
    for (size_t id = 0; id < loop_.ranges.size(); ++id) {
      exec::ScratchRange& range = loop_.ranges[id];
      const int64_t size = ceil_div(range.size, kRangeAlignment).value() * kRangeAlignment;
      if (range.lasts) {
        range.offset = loop_.lasting_bytes;
        loop_.lasting_bytes += static_cast<size_t>(size);
        continue;
      }
      buffer_of[id] = beneath[id] ? buffer_of[*beneath[id]] : shared.size();
      if (!beneath[id])
        shared.push_back({.lower = static_cast<int64_t>(range.first_stage), .alignment = kRangeAlignment});
      mem::Buffer& buffer = shared[buffer_of[id]];
      buffer.upper = static_cast<int64_t>(range.end_stage);
      buffer.size = std::max(buffer.size, size);
    }
    const mem::Placement placement = mem::pack(shared, {.effort = kPackEffort});
    for (size_t id = 0; id < loop_.ranges.size(); ++id) {
      if (!loop_.ranges[id].lasts)
        loop_.ranges[id].offset = loop_.lasting_bytes + static_cast<size_t>(placement.offsets[buffer_of[id]]);
    }
    loop_.scratch_bytes = loop_.lasting_bytes + static_cast<size_t>(placement.height);
  }

  const TilingGraph& graph_;
  const Program& program_;
  /// Absent for an outer loop.
  std::optional<LoopRange> range_;
  const LoopPartition& partition_;
  BoundMethod bound_method_;
  std::vector<StageTiming> timings_;
  std::map<std::pair<ValueId, InputUse>, size_t> inputs_;
  /// By the first stage of each inner loop, the values of its inputs.
  std::map<size_t, std::vector<ValueId>> inner_inputs_;
  exec::Loop loop_;
  Node node_;
};

/// Goes through the steps below `end` in the order in which they run: `keep(step)` for each that is in no
/// loop, and `add_loop(choice, partition)` for each loop.
template <class Keep, class AddLoop>
void walk(const TilingGraph& graph, std::span<const LoopChoice> choices, size_t end, const Keep& keep,
          const AddLoop& add_loop) {
  size_t next = 0;
  for (const LoopChoice& choice : choices) {
    while (next < choice.range.first) keep(next++);
    const LoopPartition partition = partition_range(graph, choice.range);
    std::ranges::for_each(partition.before, keep);
    add_loop(choice, partition);
    std::ranges::for_each(partition.after, keep);
    next = choice.range.end;
  }
  while (next < end) keep(next++);
}

BuiltLoop build_outer_loop(const Tiling& tiling, BoundMethod bound_method) {
  const TilingGraph& body = *tiling.graph;
  std::vector<size_t> steps;
  std::vector<bool> is_listed(body.operations.size());
  // A view that is read both inside an inner loop and after it is one stage of the outer loop.
  const auto keep = [&](size_t step) {
    if (!is_listed[step]) steps.push_back(step);
    is_listed[step] = true;
  };
  std::vector<BuiltInnerLoop> inner_loops;
  walk(body, tiling.loops, body.operations.size() - 1, keep,
       [&](const LoopChoice& choice, const LoopPartition& partition) {
         inner_loops.push_back({steps.size(), LoopBuilder(body, choice, partition, bound_method).run()});
         std::ranges::for_each(partition.inside, keep);
       });
  return LoopBuilder(body, partition_body(body, std::move(steps)), std::move(inner_loops), bound_method)
      .run();
}

}  // namespace

size_t Tiling::count_loops() const {
  size_t count = loops.size();
  for (const LoopChoice& loop : loops) count += loop.body ? loop.body->count_loops() : 0;
  return count;
}

size_t Tiling::count_rematerialised() const {
  size_t count = graph ? graph->rematerialised : 0;
  for (const LoopChoice& loop : loops) count += loop.body ? loop.body->count_rematerialised() : 0;
  return count;
}

Program build_loops(const TilingGraph& graph, std::span<const LoopChoice> choices, BoundMethod bound_method) {
  Program program = graph.program;
  program.nodes.clear();
  const auto keep = [&](size_t step) { program.nodes.push_back(graph.program.nodes[step]); };
  walk(graph, choices, graph.operations.size(), keep,
       [&](const LoopChoice& choice, const LoopPartition& partition) {
         auto [node, loop] = choice.body ? build_outer_loop(*choice.body, bound_method)
                                         : LoopBuilder(graph, choice, partition, bound_method).run();
         // A stage may ask for the shape of a tensor that only the body has, as it is rematerialised there.
         for (ValueId& id : node.inputs) {
           if (id < graph.program.values.size()) continue;
           program.values.push_back(choice.body->graph->program.values[id]);
           id = program.values.size() - 1;
         }
         node.op = std::make_shared<const exec::LoopOp>(std::move(loop));
         program.nodes.push_back(std::move(node));
       });
  return program;
}

}  // namespace inlay::plan
