#include "inlay/exec/loop.h"

#include <limits>
#include <utility>

namespace inlay::exec {
namespace {

/// A combined result of no rows takes a call too.
int64_t most_tiles(const Stage& stage) {
  const int64_t size = stage.timing.tile_rows;
  const int64_t lead = stage.timing.produced.after(-1);
  return std::max<int64_t>(divide_down(stage.most_rows - 1 - lead, size) - divide_down(-lead, size) + 1, 1);
}

int64_t saturated_product(int64_t a, int64_t b) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  return a > kMost / b ? kMost : a * b;
}

}  // namespace

VarTypes Loop::operand_types(const Stage& stage, std::span<const VarType> input_types) const {
  VarTypes types;
  for (const Stage::Operand& operand : stage.operands)
    types.push_back(operand.producer ? stages[*operand.producer].type : input_types[operand.input]);
  return types;
}

const InnerLoop* Loop::inner_loop_of(size_t stage) const {
  const auto later = std::ranges::upper_bound(inner_loops, stage, {}, &InnerLoop::first_stage);
  return later != inner_loops.begin() && stage < later[-1].end_stage() ? &later[-1] : nullptr;
}

const Stage& Loop::innermost(size_t stage) const {
  const InnerLoop* const inner = inner_loop_of(stage);
  return inner ? inner->loop.stages[stage - inner->first_stage] : stages[stage];
}

Stage& Loop::innermost(size_t stage) { return const_cast<Stage&>(std::as_const(*this).innermost(stage)); }

std::vector<Rows> KernelStage::packed_rows(size_t operand) const {
  return stage.split.windows[operand] ? list_tiles(stage) : std::vector<Rows>{{0, stage.most_rows}};
}

VarTypes KernelStage::types_for(Rows rows) const {
  VarTypes types = tile_types(stage, operands, rows);
  types.back() = result;
  if (stage.result != StageResult::kCombined) types.back().shape[stage.axis()] = rows.count();
  return types;
}

void for_each_kernel_stage(const Loop& loop, std::span<const VarType> input_types,
                           const std::function<void(const KernelStage&)>& visit) {
  for (size_t index = 0; index < loop.stages.size(); ++index) {
    const Stage& outer = loop.stages[index];
    const Stage& stage = loop.innermost(index);
    if (stage.result == StageResult::kView) continue;
    KernelStage found{index, stage, loop.operand_types(outer, input_types), outer.type};
    for (const Stage::Operand& operand : outer.operands)
      found.inputs.push_back(operand.producer ? std::vector<size_t>() : std::vector{operand.input});
    if (!stage.packed_tiles.empty()) found.inputs[stage.packed_operand].clear();
    for (const Stage::PackedTile& tile : stage.packed_tiles)
      found.inputs[stage.packed_operand].push_back(tile.input);
    const InnerLoop* const inner = loop.inner_loop_of(index);
    found.most_calls =
        saturated_product(most_tiles(stage), inner ? most_tiles(loop.stages[inner->first_stage]) : 1);
    visit(found);
  }
}

Dim count_rows(const Stage& stage, std::span<const VarType> operand_types) {
  if (stage.result != StageResult::kCombined) return stage.type.shape[stage.axis()];
  size_t operand = 0;
  while (!stage.split.windows[operand]) ++operand;
  return operand_types[operand].shape[stage.split.windows[operand]->axis];
}

std::vector<Rows> list_tiles(const Stage& stage) {
  const int64_t size = stage.timing.tile_rows;
  const int64_t lead = stage.timing.produced.after(-1);
  std::vector<Rows> tiles;
  for (int64_t end = lead - divide_down(lead - 1, size) * size; end - size < stage.most_rows; end += size)
    tiles.push_back(Rows{end - size, end}.within(stage.most_rows));
  return tiles;
}

VarTypes tile_types(const Stage& stage, VarTypes operand_types, Rows rows) {
  for (size_t i = 0; i < operand_types.size(); ++i) {
    const std::optional<InputWindow>& window = stage.split.windows[i];
    if (!window) continue;
    VarType& type = operand_types[i];
    type = {type.dtype, type.shape};
    Dim& extent = type.shape[window->axis];
    if (extent.is_constant()) extent = rows.through(*window).within(extent.value()).count();
  }
  VarType& result = operand_types.emplace_back(stage.type);
  if (stage.result != StageResult::kCombined) result.shape[stage.axis()] = rows.count();
  return operand_types;
}

VarTypes full_tile_types(const Stage& outer_stage, VarTypes operand_types) {
  for (size_t i = 0; i < operand_types.size(); ++i) {
    const std::optional<InputWindow>& window = outer_stage.split.windows[i];
    if (!window) continue;
    VarType& type = operand_types[i];
    type = {type.dtype, type.shape};
    type.shape[window->axis] = Rows{0, outer_stage.timing.tile_rows}.through(*window).count();
  }
  return operand_types;
}

VarTypes LoopOp::infer(InferContext&) const {
  VarTypes outputs;
  for (const Stage& stage : loop_.stages) {
    if (stage.output && !stage.overwritten) outputs.push_back(stage.type);
  }
  return outputs;
}

}  // namespace inlay::exec
