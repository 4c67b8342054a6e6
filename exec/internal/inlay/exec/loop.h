#pragma once

// A step that runs several operators, its stages, a tile at a time. To the planner and the executor it is an
// operator like any other, and the rows that it holds are its scratch:
//
//   | ranges that last from turn to turn | ranges that share bytes, as the tensors of a plan do |
//
// Neighbouring stages may be run by an inner loop, which cuts the tile of each of them again:
//
//   for each sample:          stages 0 to 4
//     for each few rows:      stages 0 to 2 are an inner loop, which holds only rows of 0 and 1
//     stage 3, stage 4        these read and write a whole sample

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "inlay/core/abilities.h"
#include "inlay/core/builtin_operator.h"
#include "inlay/exec/stage_timing.h"

namespace inlay::exec {

/// A part of a loop's scratch.
struct ScratchRange {
  std::string name;
  /// With the most rows that it holds in place of the whole extent.
  VarType type;
  size_t size = 0;
  /// Alive in each turn during the stages [first_stage, end_stage), or all the time if it lasts.
  size_t first_stage = 0;
  size_t end_stage = 0;
  bool lasts = false;
  size_t offset = 0;
};

/// An index into `Loop::ranges`, where there is such a range.
using RangeId = std::optional<size_t>;

struct Stage {
  static constexpr size_t kMostOperands = 32;

  struct Operand {
    /// The stage that produces it. Without one it is the loop's input number `input`.
    std::optional<size_t> producer;
    size_t input = 0;
    /// Whether the kernel may write its tile over this operand's.
    bool may_be_overwritten = false;
    /// For a contiguous copy of its tile, if the kernel needs one.
    RangeId staging;
  };

  /// The step's input that has the packed weights for the tiles from this row on.
  struct PackedTile {
    int64_t first_row = 0;
    size_t input = 0;
  };

  OperatorPtr op;
  std::string name;
  /// Of the whole result. In an inner loop, of the outer loop's tile.
  VarType type;
  /// It has a window, or none, for each operand.
  Split split;
  std::vector<Operand> operands;
  /// Empty unless the operand `packed_operand` comes packed: in one entry, or if it is tiled, in one per
  /// tile.
  std::vector<PackedTile> packed_tiles;
  size_t packed_operand = 0;

  StageResult result = StageResult::kLineBuffer;
  /// The bound on the number of rows along the tiled axis.
  int64_t most_rows = 0;
  /// Tiles start at multiples of it.
  int64_t alignment = 1;
  StageTiming timing;

  /// For a whole or combined result, which of the loop's outputs it is.
  std::optional<size_t> output;
  RangeId line_buffer;
  AxisOrder line_buffer_order = AxisOrder::kRowMajor;
  /// Where the halo waits between turns, if not in the line buffer.
  RangeId halo;
  /// Where the kernel writes, if not straight into the result.
  RangeId staging;
  RangeId scratch;
  /// What rounding has taken from each element of a combined result.
  RangeId remainders;
  /// The stages whose halos are put aside once this one has run, as it is their last reader.
  std::vector<size_t> last_reads;
  /// The earlier stage whose tile this one's is written over. Their line buffers then have one offset, or
  /// they have one output.
  std::optional<size_t> overwritten;

  /// The tiled axis of a result that is not combined.
  size_t axis() const { return std::get<size_t>(split.along); }
};

struct InnerLoop;

struct Loop {
  struct Input {
    InputUse use = InputUse::kDeviceValue;
    bool accepts_strides = true;
  };

  std::vector<Input> inputs;
  std::vector<Stage> stages;
  std::vector<ScratchRange> ranges;
  /// The end of the ranges that last, and of all.
  size_t lasting_bytes = 0;
  size_t scratch_bytes = 0;
  std::vector<MayOverwrite> overwrites;
  /// Of all stages together.
  Dim flops;
  Dim bytes;
  /// In the order of their stages. They have none of their own.
  std::vector<InnerLoop> inner_loops;

  /// The whole types of a stage's operands, given those of the loop's inputs.
  VarTypes operand_types(const Stage& stage, std::span<const VarType> input_types) const;
  /// The inner loop that runs a stage, or null.
  const InnerLoop* inner_loop_of(size_t stage) const;
  /// The stage that calls the kernel and has the packed tiles: this one, or its twin in an inner loop.
  const Stage& innermost(size_t stage) const;
  Stage& innermost(size_t stage);
};

/// Runs the outer loop's stages [first_stage, end_stage()) once in each turn. Its stage `i` is the twin of
/// the outer stage `first_stage + i`: its inputs and its output are that stage's tiles, which are always
/// full.
struct InnerLoop {
  size_t first_stage = 0;
  /// The outer loop's range that is the scratch of `loop`.
  size_t scratch = 0;
  Loop loop;

  size_t end_stage() const { return first_stage + loop.stages.size(); }
};

/// A stage that calls a kernel, at any depth of a loop.
struct KernelStage {
  /// Among the stages of the outermost loop.
  size_t index = 0;
  /// `Loop::innermost(index)`.
  const Stage& stage;
  /// Of the whole tensors.
  VarTypes operands;
  VarType result;
  /// By operand, the step's inputs that it reads: none for another stage's result, one for each packed tile,
  /// and otherwise one.
  std::vector<std::vector<size_t>> inputs;
  /// The most calls of the stage's kernels in one run of the step.
  int64_t most_calls = 0;

  /// The rows that share one packed form of the operand: each tile's if the operand is tiled, else all.
  std::vector<Rows> packed_rows(size_t operand) const;
  /// As `tile_types`, but whole along an outer loop's axis.
  VarTypes types_for(Rows rows) const;
};

/// In the order of the stages. `input_types` are those of the step's inputs.
void for_each_kernel_stage(const Loop& loop, std::span<const VarType> input_types,
                           const std::function<void(const KernelStage&)>& visit);

/// The number of rows along the stage's tiled axis.
Dim count_rows(const Stage& stage, std::span<const VarType> operand_types);
/// The rows of each tile of a stage whose number of rows is a constant.
std::vector<Rows> list_tiles(const Stage& stage);
/// The types that a stage's kernel sees for these rows: those of the operands, then that of the result. Tiled
/// extents that are not constants stay whole, and no tiled operand has its data.
VarTypes tile_types(const Stage& stage, VarTypes operand_types, Rows rows);
/// The types of a full tile of each operand of a stage that an inner loop runs.
VarTypes full_tile_types(const Stage& outer_stage, VarTypes operand_types);

class LoopOp final : public BuiltinOperator {
 public:
  explicit LoopOp(Loop loop) : loop_(std::move(loop)) {}
  const Loop& loop() const { return loop_; }

  std::string_view name() const override { return "loop"; }
  std::optional<std::string> parameters() const override { return std::nullopt; }
  VarTypes infer(InferContext& context) const override;
  InputUse input_use(size_t input) const override { return loop_.inputs[input].use; }
  bool accepts_strides(size_t input) const override { return loop_.inputs[input].accepts_strides; }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.overwrites = loop_.overwrites};
  }

 private:
  Loop loop_;
};

/// `choose_kernel`, for loops too. A loop runs its stages, its halos' copies and its sums with the device's
/// own kernels if those take tiles. Otherwise the device is offered one kernel that calls the CPU's.
std::unique_ptr<Kernel> make_step_kernel(const KernelRequest& request, CompNode comp_node,
                                         const CpuBackend& cpu);

bool runs_loops(CompNode comp_node, const CpuBackend& cpu);

}  // namespace inlay::exec
