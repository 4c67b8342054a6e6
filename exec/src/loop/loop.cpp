#include "inlay/exec/loop.h"

namespace inlay::exec {

VarTypes Loop::operand_types(const Stage& stage, std::span<const VarType> input_types) const {
  VarTypes types;
  for (const Stage::Operand& operand : stage.operands)
    types.push_back(operand.producer ? stages[*operand.producer].type : input_types[operand.input]);
  return types;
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

VarTypes LoopOp::infer(InferContext&) const {
  VarTypes outputs;
  for (const Stage& stage : loop_.stages) {
    if (stage.output) outputs.push_back(stage.type);
  }
  return outputs;
}

}  // namespace inlay::exec
