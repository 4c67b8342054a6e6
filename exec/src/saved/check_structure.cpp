// The rules that tie a schedule's parts together. The planner keeps them by construction; a file may not.

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"
#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"
#include "inlay/exec/verify.h"
#include "plan_file.h"

namespace inlay::exec {
namespace {

void check_weight_of(const Schedule& schedule, const Value& value) {
  const Weight& weight = schedule.weights[value.weight.value()];
  Dims shape = to_dims(weight.shape);
  if (value.transposes_weight) {
    expect_sound(weight.packing && shape.size() == 2, "a transposed weight is no packed matrix");
    std::swap(shape[0], shape[1]);
  }
  expect_sound(value.type.dtype == weight.dtype && value.type.shape == shape, "a weight has two types");
  if (value.sharing == Sharing::kNone) return expect_sound(!weight.packing, "a packed weight has no bytes");
  const Chunk& chunk = schedule.chunks[value.chunk];
  expect_sound(chunk.storage == StorageClass::kPersistent && chunk.value &&
                   schedule.values[*chunk.value].weight == value.weight,
               "a weight lies in another's chunk");
}

void check_value(const Schedule& schedule, ValueId id) {
  const Value& value = schedule.values[id];
  expect_sound(value.weight || !value.transposes_weight, "a value transposes no weight");
  if (value.weight) check_weight_of(schedule, value);
  if (value.sharing == Sharing::kNone) return;
  expect_sound(value.comp_node.valid() && schedule.chunk_of(id).value, "a value has no place");
  if (schedule.is_dynamic(id) || schedule.packing_of(id))
    return expect_sound(value.sharing != Sharing::kPart, "a part of a concat has no layout");
  expect_sound(value.type.has_known_shape() && value.region.strides.size() == value.type.rank() &&
                   value.sharing != Sharing::kViewIfPossible,
               "a planned value has no layout");
  const bool is_given =
      schedule.chunk_of(id).storage == StorageClass::kPersistent && value.sharing == Sharing::kOwn;
  expect_sound(!is_given || (value.region.is_contiguous() && value.region.offset == 0),
               "an input or a weight is not row-major");
}

void check_chunk(const Schedule& schedule, const Chunk& chunk) {
  expect_sound(chunk.comp_node.valid(), "a chunk has no comp node");
  if (chunk.storage != StorageClass::kStatic) return;
  const auto arena = std::ranges::find(schedule.arenas, chunk.comp_node, &Arena::comp_node);
  expect_sound(arena != schedule.arenas.end() && chunk.size && chunk.offset + *chunk.size <= arena->bytes,
               "a chunk lies outside its arena");
}

// `stage` is `outer` itself, or its twin in an inner loop.
void check_packed_tiles(const Plan& plan, const Step& step, const Stage& outer, const Stage& stage) {
  expect_sound(&stage == &outer || outer.packed_tiles.empty(), "a stage without a kernel has weights");
  if (stage.packed_tiles.empty()) return;
  const Stage::Operand& operand = outer.operands[stage.packed_operand];
  expect_sound(&stage == &outer || !outer.split.windows[stage.packed_operand],
               "an outer loop cuts the weights of an inner one");
  expect_sound(!operand.producer && stage.result != StageResult::kView, "a stage's weights are no input");
  for (const Stage::PackedTile& tile : stage.packed_tiles) {
    expect_sound(plan.schedule.packing_of(step.inputs[tile.input]) &&
                     step.input_use(tile.input) == InputUse::kDeviceValue,
                 "a tile's weights are not packed");
  }
  if (!stage.split.windows[stage.packed_operand])
    return expect_sound(stage.packed_tiles.size() == 1, "a stage has several whole weights");
  expect_sound(stage.most_rows / stage.timing.tile_rows <= std::ssize(stage.packed_tiles) &&
                   std::ranges::equal(list_tiles(stage), stage.packed_tiles, {}, &Rows::begin,
                                      &Stage::PackedTile::first_row),
               "a stage's weights are cut otherwise than its tiles");
}

void check_operands(const Plan& plan, const Step& step, const Stage& outer, const Stage& stage,
                    const VarTypes& operands) {
  expect_sound(operands.size() <= Stage::kMostOperands, "a stage has too many operands");
  for (size_t i = 0; i < operands.size(); ++i) {
    for (const std::optional<InputWindow>& window : {outer.split.windows[i], stage.split.windows[i]})
      expect_sound(!window || window->axis < operands[i].rank(), "a window has no axis");
    const Stage::Operand& operand = outer.operands[i];
    if (operand.producer || (!stage.packed_tiles.empty() && i == stage.packed_operand)) continue;
    expect_sound(!plan.schedule.packing_of(step.inputs[operand.input]) &&
                     (stage.op->input_use(i) != InputUse::kDeviceValue ||
                      step.input_use(operand.input) == InputUse::kDeviceValue),
                 "a stage lacks its operand's elements");
  }
  expect_sound(
      std::ranges::any_of(stage.split.windows, [](const auto& window) { return window.has_value(); }) ||
          stage.result != StageResult::kCombined,
      "a combined stage has no rows");
}

void check_ranges(const Loop& loop, const Stage& stage) {
  const bool has_line_buffer = stage.result == StageResult::kLineBuffer;
  expect_sound(has_line_buffer == stage.line_buffer.has_value() &&
                   (has_line_buffer || (!stage.halo && stage.timing.halo == 0)) &&
                   (stage.staging || stage.result != StageResult::kCombined),
               "a stage lacks a range that it needs");
  for (const RangeId id : {stage.line_buffer, stage.halo}) {
    if (!id) continue;
    const ScratchRange& range = loop.ranges[*id];
    expect_sound(range.type.rank() == stage.type.rank() && range.type.shape[stage.axis()].is_constant() &&
                     range.first_stage < range.end_stage,
                 "a line buffer has no capacity");
  }
  for (const size_t released : stage.last_reads)
    expect_sound(loop.stages[released].halo.has_value(), "a halo has no place");
}

/// Returns the number of the loop's outputs.
size_t check_stages(const Loop& loop) {
  size_t outputs = 0;
  for (const Stage& stage : loop.stages) {
    const bool is_whole = stage.result == StageResult::kWhole || stage.result == StageResult::kCombined;
    std::optional<size_t> output;
    if (is_whole) output = stage.overwritten ? loop.stages[*stage.overwritten].output : outputs++;
    expect_sound(stage.output == output && output.has_value() == is_whole,
                 "a loop's outputs are out of order");
    expect_sound(
        stage.type.has_known_shape() && (stage.result == StageResult::kView ||
                                         (stage.timing.tile_rows > 0 && stage.timing.produced.per_round > 0)),
        "a stage never ends");
    expect_sound(stage.result != StageResult::kLineBuffer || stage.timing.needed.per_round > 0,
                 "a line buffer never lets go of a row");
    check_ranges(loop, stage);
  }
  for (const MayOverwrite& offer : loop.overwrites)
    expect_sound(offer.output < outputs, "a loop overwrites with an output that it lacks");
  return outputs;
}

void check_inner_loops(const Loop& loop) {
  size_t end = 0;
  for (const InnerLoop& inner : loop.inner_loops) {
    expect_sound(
        !inner.loop.stages.empty() && inner.first_stage >= end && inner.end_stage() <= loop.stages.size(),
        "an inner loop has no stages of its own");
    end = inner.end_stage();
    check_stages(inner.loop);
    for (size_t index = inner.first_stage; index < end; ++index) {
      const Stage& outer = loop.stages[index];
      const Stage& twin = inner.loop.stages[index - inner.first_stage];
      expect_sound(twin.op == outer.op && twin.operands.size() == outer.operands.size() &&
                       twin.type.rank() == outer.type.rank() && outer.result != StageResult::kCombined,
                   "an inner loop runs another stage than its outer loop has");
    }
  }
}

void check_loop(const Plan& plan, const Step& step, const Loop& loop) {
  expect_sound(step.kind == Step::Kind::kKernel && step.scratch_bytes == Dim(loop.scratch_bytes) &&
                   (step.scratch || loop.scratch_bytes == 0),
               "a loop has no scratch");
  expect_sound(check_stages(loop) == step.outputs.size(), "a loop has the wrong number of outputs");
  check_inner_loops(loop);
  const VarTypes inputs = plan.types_of(step.inputs);
  for (size_t index = 0; index < loop.stages.size(); ++index) {
    const Stage& stage = loop.stages[index];
    check_operands(plan, step, stage, loop.innermost(index), loop.operand_types(stage, inputs));
    check_packed_tiles(plan, step, stage, loop.innermost(index));
  }
}

bool has_right_arguments(const Schedule& schedule, const Step& step) {
  switch (step.kind) {
    case Step::Kind::kInput:
      return !step.op && step.inputs.empty() && step.index < schedule.inputs.size() &&
             step.outputs == std::vector{schedule.inputs[step.index].value};
    case Step::Kind::kOutput:
      return !step.op && step.outputs.empty() && step.index < schedule.outputs.size() &&
             step.inputs == std::vector{schedule.outputs[step.index]};
    case Step::Kind::kState: return !step.op && step.outputs.empty() && !step.inputs.empty();
    case Step::Kind::kCallback: return false;
    default: return step.op && !step.outputs.empty();
  }
}

void check_step(const Plan& plan, const Step& step) {
  const Schedule& schedule = plan.schedule;
  expect_sound(step.comp_node.valid() && has_right_arguments(schedule, step),
               "a step has the wrong arguments");
  expect_sound(step.runs_kernel() || !step.scratch, "a step without a kernel has scratch");
  for (const ValueId id : step.outputs) {
    const Value& value = schedule.values[id];
    expect_sound(!value.weight && value.sharing != Sharing::kNone, "a step's result has no place");
    expect_sound(step.runs_kernel() || !schedule.is_dynamic(id), "a dynamic value is never computed");
    expect_sound(!step.inputs.empty() || value.sharing == Sharing::kOwn || value.sharing == Sharing::kPart,
                 "a value shares the bytes of no input");
  }
  if (as<ControlOp>(step.op)) return verify_calls(schedule, step);
  for (const ValueId id : step.inputs) {
    expect_sound(step.kind == Step::Kind::kLate || !step.op || schedule.values[id].type.has_known_shape(),
                 "a planned step has an input without a shape");
  }
  if (const auto* op = as<LoopOp>(step.op)) check_loop(plan, step, op->loop());
}

}  // namespace

void expect_sound(bool holds, std::string_view fault) {
  if (!holds) fail("its schedule is damaged: {}", fault);
}

void check_structure(const Plan& plan) {
  const Schedule& schedule = plan.schedule;
  for (auto arena = schedule.arenas.begin(); arena != schedule.arenas.end(); ++arena) {
    expect_sound(arena->comp_node.valid() &&
                     std::ranges::find(schedule.arenas, arena->comp_node, &Arena::comp_node) == arena,
                 "an arena has no comp node of its own");
  }
  for (const Chunk& chunk : schedule.chunks) check_chunk(schedule, chunk);
  for (ValueId id = 0; id < schedule.values.size(); ++id) check_value(schedule, id);
  std::vector<bool> is_given(schedule.outputs.size());
  for (const Step& step : schedule.steps) {
    check_step(plan, step);
    if (step.kind == Step::Kind::kOutput) is_given[step.index] = true;
  }
  expect_sound(std::ranges::count(is_given, false) == 0, "an output is never computed");
  for_each_body_plan(plan, check_structure);
}

}  // namespace inlay::exec
