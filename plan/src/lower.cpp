// Turns the planner's result into a schedule, which keeps only what a run needs, and decides how each weight
// is held.

#include <algorithm>
#include <map>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/known_view.h"
#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"
#include "inlay/rewrite/constant_parts.h"
#include "inlay/rewrite/count_work.h"
#include "passes.h"
#include "weight_table.h"

namespace inlay::plan {
namespace {

using Kind = exec::Step::Kind;

/// The operand of a lookup that may come packed.
constexpr size_t kTable = 0;

/// A step with bodies is counted as one run of the largest, at the bounds of its dims.
void count_body_work(const exec::Schedule& body, exec::Step& step) {
  for (const auto figure : {&exec::Step::flops, &exec::Step::bytes}) {
    double total = 0;
    for (const exec::Step& inner : body.steps) total += exec::roughly(inner.*figure).value_or(0);
    total = std::max(total, exec::roughly(step.*figure).value_or(0));
    step.*figure = static_cast<int64_t>(std::min(total, 1e18));
  }
}

class Lowering {
 public:
  Lowering(const Draft& draft, WeightCache& cache)
      : draft_(draft),
        program_(draft.program),
        cache_(cache),
        producers_(program_.producers()),
        value_ids_(program_.values.size()),
        chunk_ids_(draft.storage.chunks.size()) {}

  CompiledPlan run() && {
    schedule_.requirements = program_.requirements;
    schedule_.arenas = draft_.arenas;
    schedule_.values.reserve(program_.values.size());
    for (const ProgramInput& input : program_.inputs) {
      input_indices_[input.value] = schedule_.inputs.size();
      const bool is_read = draft_.storage.bindings[input.value].kind != Sharing::kNone;
      schedule_.inputs.push_back(
          {is_read ? with_bytes(input.value) : value_for(input.value), input.source->param().on_device});
    }
    // All products first, so that a table which comes before its product can share the packed bytes.
    schedule_.steps.resize(program_.nodes.size());
    std::vector<std::vector<std::optional<ValueId>>> packed;
    for (size_t index = 0; index < program_.nodes.size(); ++index) packed.push_back(pack_weights(index));
    for (size_t index = 0; index < program_.nodes.size(); ++index) {
      pack_tables_in_loop(index, packed[index]);
      lower_step(index, packed[index]);
    }
    for (const ProgramInput& input : program_.inputs) {
      if (input.state) lower_state(input, *input.state);
    }
    result_.plan.figures = draft_.figures;
    return std::move(result_);
  }

 private:
  /// The value as far as an operator may know it beforehand.
  ValueId value_for(ValueId id) {
    if (value_ids_[id]) return *value_ids_[id];
    const Value& value = program_.values[id];
    value_ids_[id] = schedule_.values.size();
    schedule_.values.push_back({value.name, value.type, value.comp_node, value.flags, value.order});
    schedule_.values.back().type.constant = nullptr;
    note_origin(*value_ids_[id], value);
    return *value_ids_[id];
  }

  void note_origin(ValueId lowered, const Value& value) {
    result_.origins.of_values.resize(schedule_.values.size());
    result_.origins.of_values[lowered] = value.origin;
  }

  ValueId with_weight(ValueId id) {
    const ValueId lowered = value_for(id);
    const Value& value = program_.values[id];
    schedule_.values[lowered].weight = weights_.weight_for(value.type.constant, std::nullopt, value.name);
    return lowered;
  }

  ValueId with_bytes(ValueId id) {
    const ValueId lowered = producers_[id] ? value_for(id) : with_weight(id);
    if (schedule_.values[lowered].sharing != Sharing::kNone) return lowered;
    const mem::Binding& binding = draft_.storage.bindings[id];
    const ChunkId chunk = chunk_for(binding.chunk);
    const ValueId container = binding.kind == Sharing::kPart ? value_for(binding.container) : 0;
    exec::Value& value = schedule_.values[lowered];
    value.sharing = binding.kind;
    value.chunk = chunk;
    value.region = binding.region;
    value.container = container;
    value.kept = binding.kept;
    value.dynamic_reason = binding.dynamic_reason;
    value.forced_dynamic = binding.forced_dynamic;
    value.refusal = binding.refusal;
    return lowered;
  }

  ChunkId chunk_for(ChunkId id) {
    if (chunk_ids_[id]) return *chunk_ids_[id];
    Chunk chunk = draft_.storage.chunks[id];
    if (chunk.value) chunk.value = value_for(*chunk.value);
    chunk.bound_output = chunk.storage == StorageClass::kCallerOutput ? value_for(chunk.bound_output) : 0;
    schedule_.chunks.push_back(chunk);
    return *(chunk_ids_[id] = schedule_.chunks.size() - 1);
  }

  /// By input of the step, the packed value that stands for it. A loop gets further inputs for them,
  /// and so does a step with bodies for all of their weights.
  std::vector<std::optional<ValueId>> pack_weights(size_t index) {
    const Node& node = program_.nodes[index];
    std::vector<std::optional<ValueId>> packed(node.inputs.size());
    const auto is_constant = [&](ValueId id) { return program_.values[id].type.constant != nullptr; };
    schedule_.steps[index].op = node.op;
    if (const auto* control = as<exec::ControlOp>(node.op)) {
      schedule_.steps[index].op = take_weights_of_bodies(*control, packed);
      return packed;
    }
    if (std::ranges::none_of(node.inputs, is_constant)) return packed;
    const VarTypes inputs = program_.types_of(node.inputs);
    if (const auto* loop = as<exec::LoopOp>(node.op)) {
      schedule_.steps[index].op =
          std::make_shared<const exec::LoopOp>(pack_loop(loop->loop(), node, inputs, packed));
      return packed;
    }
    const VarTypes outputs = program_.types_of(node.outputs);
    for (size_t i = kTable + 1; i < inputs.size(); ++i) {
      const auto packing =
          inputs[i].constant ? program_.abilities(node).packing({node.op, inputs, outputs}, i) : std::nullopt;
      if (!packing) continue;
      const Value& value = program_.values[node.inputs[i]];
      packed[i] = weights_.packed_value(inputs[i].constant, *packing, node.comp_node, value.name);
      note_origin(*packed[i], value);
    }
    return packed;
  }

  OperatorPtr take_weights_of_bodies(const exec::ControlOp& op, std::vector<std::optional<ValueId>>& inputs) {
    exec::ControlOp::Form form = op.form();
    exec::Control control = op.control();
    std::map<ValueId, size_t> places;
    for (exec::Body& body : control.bodies) {
      if (!body.schedule) continue;
      for (ValueId id = 0; id < body.schedule->values.size(); ++id) {
        const exec::Value& value = body.schedule->values[id];
        if (!value.weight) continue;
        const auto [entry, is_new] = places.try_emplace(
            weights_.value_like(value, body.schedule->weights, body.sources), inputs.size());
        body.weights.push_back({id, entry->second});
        if (!is_new) continue;
        inputs.emplace_back(entry->first);
        form.uses.push_back(value.sharing == Sharing::kNone ? InputUse::kShape : InputUse::kDeviceValue);
      }
      body.schedule = exec::without_weights(*body.schedule);
      body.sources = {};
    }
    return std::make_shared<const exec::ControlOp>(std::move(form), std::move(control));
  }

  exec::Loop pack_loop(const exec::Loop& unpacked, const Node& node, const VarTypes& inputs,
                       std::vector<std::optional<ValueId>>& packed) {
    exec::Loop loop = unpacked;
    std::vector<bool> is_read(inputs.size());
    exec::for_each_kernel_stage(unpacked, inputs, [&](const exec::KernelStage& found) {
      exec::Stage& stage = loop.innermost(found.index);
      for (size_t i = 0; i < found.operands.size(); ++i) {
        if (found.inputs[i].empty()) continue;
        const size_t input = found.inputs[i][0];
        if (i == kTable || !found.operands[i].constant ||
            !program_.abilities(node).packing({stage.op, found.operands, {&found.result, 1}}, i)) {
          is_read[input] = true;
          continue;
        }
        stage.packed_operand = i;
        for (const auto& [first_row, value] :
             pack_tiles(found, i, node, program_.values[node.inputs[input]].name)) {
          stage.packed_tiles.push_back({first_row, packed.size()});
          packed.emplace_back(value);
        }
      }
    });
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (!is_read[input]) loop.inputs[input].use = InputUse::kShape;
    }
    loop.inputs.resize(packed.size());
    return loop;
  }

  /// The table in the form that a product has had it packed in, or else in one that its reader asks for.
  std::optional<ValueId> packed_table(const Node& node, const KernelRequest& request, const Value& table) {
    const ConstantPtr& constant = request.inputs[kTable].constant;
    if (!constant) return std::nullopt;
    const Abilities& abilities = program_.abilities(node);
    const std::optional<Packing> at_hand = weights_.packing_at_hand(*constant, node.comp_node);
    if (at_hand && abilities.reads_packed(request, kTable, *at_hand))
      return weights_.value_at_hand(*constant, node.comp_node, table.name);
    const std::optional<Packing> wanted = abilities.packing(request, kTable);
    if (!wanted) return std::nullopt;
    const ValueId packed = weights_.packed_value(constant, *wanted, node.comp_node, table.name);
    note_origin(packed, table);
    return packed;
  }

  void pack_tables_in_loop(size_t index, std::vector<std::optional<ValueId>>& packed) {
    const Node& node = program_.nodes[index];
    const auto* const op = as<exec::LoopOp>(schedule_.steps[index].op);
    if (!op) return;
    exec::Loop loop = op->loop();
    const VarTypes inputs = program_.types_of(node.inputs);
    std::vector<bool> is_read(inputs.size());
    exec::for_each_kernel_stage(op->loop(), inputs, [&](const exec::KernelStage& found) {
      exec::Stage& stage = loop.innermost(found.index);
      for (size_t i = 0; i < found.operands.size(); ++i) {
        if (found.inputs[i].empty() || (!stage.packed_tiles.empty() && i == stage.packed_operand)) continue;
        const size_t input = found.inputs[i][0];
        const bool is_whole_table = i == kTable && stage.packed_tiles.empty() && !stage.split.windows[i] &&
                                    !loop.stages[found.index].split.windows[i];
        const std::optional<ValueId> table =
            is_whole_table ? packed_table(node, {stage.op, found.operands, {&found.result, 1}},
                                          program_.values[node.inputs[input]])
                           : std::nullopt;
        if (!table) {
          is_read[input] = true;
          continue;
        }
        stage.packed_operand = i;
        stage.packed_tiles.push_back({0, packed.size()});
        packed.push_back(table);
      }
    });
    if (packed.size() == loop.inputs.size()) return;
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (!is_read[input]) loop.inputs[input].use = InputUse::kShape;
    }
    loop.inputs.resize(packed.size());
    schedule_.steps[index].op = std::make_shared<const exec::LoopOp>(std::move(loop));
  }

  /// The first row and the packed weights of each tile that has weights of its own.
  std::vector<std::pair<int64_t, ValueId>> pack_tiles(const exec::KernelStage& found, size_t i,
                                                      const Node& node, const std::string& name) {
    const exec::Stage& stage = found.stage;
    const VarTypes& operands = found.operands;
    const std::optional<InputWindow>& window = stage.split.windows[i];
    std::vector<std::pair<int64_t, ValueId>> tiles;
    for (const exec::Rows rows : found.packed_rows(i)) {
      VarTypes types = found.types_for(rows);
      const KernelRequest request{stage.op, std::span(types).first(operands.size()), {&types.back(), 1}};
      ConstantPtr constant = operands[i].constant;
      std::string label = name;
      if (window) {
        const exec::Rows part = rows.through(*window).within(constant->layout().extent(window->axis));
        constant = rewrite::part_of(constant, window->axis, {part.begin, {{part.count()}}}, cache_);
        label += "[" + std::to_string(part.begin) + ":" + std::to_string(part.end) + "]";
      }
      types[i].constant = constant;
      const Packing packing = program_.abilities(node).packing(request, i).value();
      tiles.emplace_back(rows.begin, weights_.packed_value(constant, packing, node.comp_node, label));
    }
    return tiles;
  }

  ValueId lower_input(const Node& node, const Operator& op, size_t input) {
    const ValueId id = node.inputs[input];
    const Value& value = program_.values[id];
    if (op.input_use(input) == InputUse::kShape && value.type.has_known_shape()) return value_for(id);
    if (!program_.needs(node, input))
      return !value.type.constant || (value.type.values && value.type.dtype.is_integer()) ? value_for(id)
                                                                                          : with_weight(id);
    if (input == kTable && value.type.constant && !as<exec::ControlOp>(node.op)) {
      if (const auto table = packed_table(
              node, {node.op, program_.types_of(node.inputs), program_.types_of(node.outputs)}, value))
        return *table;
    }
    return with_bytes(id);
  }

  void choose_kind(exec::Step& step, size_t index) {
    const Node& node = program_.nodes[index];
    if (is_operator(node)) {
      step.kind = draft_.steps[index].is_late  ? Kind::kLate
                  : draft_.steps[index].kernel ? Kind::kKernel
                                               : Kind::kView;
      return;
    }
    step.op = nullptr;
    const auto* const sink = as<SinkOp>(node.op);
    step.kind = !sink                                     ? Kind::kInput
                : sink->kind() == SinkOp::Kind::kCallback ? Kind::kCallback
                : sink->kind() == SinkOp::Kind::kState    ? Kind::kState
                                                          : Kind::kOutput;
    step.index = sink ? sink->index() : input_indices_.at(node.outputs[0]);
  }

  void lower_state(const ProgramInput& input, const ProgramState& state) {
    exec::Step& step = schedule_.steps[program_.sink_of(state)];
    step.index = schedule_.states.size();
    exec::Schedule::State lowered{.index = state.index,
                                  .value = value_for(input.value),
                                  .capacity = evaluate_shape(state.capacity),
                                  .is_shared_tensor = input.source->param().on_device};
    if (!state.is_in_branches) lowered.next = step.inputs[0];
    if (step.inputs.size() > 1) lowered.length = step.inputs[1];
    schedule_.states.push_back(lowered);
  }

  void lower_step(size_t index, const std::vector<std::optional<ValueId>>& packed) {
    const Node& node = program_.nodes[index];
    const DraftStep& planned = draft_.steps[index];
    exec::Step& step = schedule_.steps[index];
    const OperatorPtr op = step.op;
    step.name = node.name;
    step.comp_node = node.comp_node;
    choose_kind(step, index);
    const bool may_be_view = step.kind == Kind::kView || step.kind == Kind::kKernel;
    const OperatorPtr view = may_be_view ? as_known_view(program_, node) : nullptr;
    if (view) step.op = view;
    for (size_t i = 0; i < (view ? 1 : packed.size()); ++i)
      step.inputs.push_back(packed[i] ? *packed[i] : lower_input(node, *op, i));
    for (const ValueId id : node.outputs) step.outputs.push_back(with_bytes(id));
    if (planned.workspace) {
      step.scratch = chunk_for(*planned.workspace);
      step.scratch_bytes = planned.kernel->workspace_bytes();
    }
    step.waits = planned.waits;
    const auto* const loop = as<exec::LoopOp>(op);
    const rewrite::Work work =
        loop ? rewrite::Work{loop->loop().flops, loop->loop().bytes} : rewrite::count_work(program_, node);
    step.flops = work.flops;
    step.bytes = work.bytes;
    for (const exec::Body& body : exec::bodies_of(step)) {
      if (body.schedule) count_body_work(*body.schedule, step);
    }
    if (step.kind == Kind::kOutput) {
      schedule_.outputs.resize(std::max(schedule_.outputs.size(), step.index + 1));
      schedule_.outputs[step.index] = step.inputs[0];
    }
    result_.origins.of_steps.push_back(node.origin);
  }

  const Draft& draft_;
  const Program& program_;
  WeightCache& cache_;
  std::vector<std::optional<size_t>> producers_;
  /// By the draft's ids, those in the schedule.
  std::vector<std::optional<ValueId>> value_ids_;
  std::vector<std::optional<ChunkId>> chunk_ids_;
  std::map<ValueId, size_t> input_indices_;

  CompiledPlan result_;
  exec::Schedule& schedule_ = result_.plan.schedule;
  WeightTable weights_{result_.plan};
};

}  // namespace

OperatorPtr as_known_view(const Program& program, const Node& node) {
  std::optional<View> view = program.forwarding(node).view;
  if (!view) return nullptr;
  const VarType& type = program.values[node.outputs[0]].type;
  return std::make_shared<const KnownViewOp>(
      KnownViewOp::Param{std::string(node.op->name()), *std::move(view), type.dtype, type.shape});
}

CompiledPlan lower(const Draft& draft, WeightCache& cache) { return Lowering(draft, cache).run(); }

}  // namespace inlay::plan
