#pragma once

// A step that runs several operators, its stages, a tile at a time. To the planner and the executor it is an
// operator like any other, and the rows that it holds are its scratch:
//
//   | ranges that last from turn to turn | ranges that share bytes, as the tensors of a plan do |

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

  /// The loop's input that has the packed weights for the tiles from this row on.
  struct PackedTile {
    int64_t first_row = 0;
    size_t input = 0;
  };

  OperatorPtr op;
  std::string name;
  /// Of the whole result.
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

  /// The tiled axis of a result that is not combined.
  size_t axis() const { return std::get<size_t>(split.along); }
};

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

  /// The whole types of a stage's operands, given those of the loop's inputs.
  VarTypes operand_types(const Stage& stage, std::span<const VarType> input_types) const;
};

/// The number of rows along the stage's tiled axis.
Dim count_rows(const Stage& stage, std::span<const VarType> operand_types);
/// The rows of each tile of a stage whose number of rows is a constant.
std::vector<Rows> list_tiles(const Stage& stage);
/// The types that a stage's kernel sees for these rows: those of the operands, then that of the result. Tiled
/// extents that are not constants stay whole, and no tiled operand has its data.
VarTypes tile_types(const Stage& stage, VarTypes operand_types, Rows rows);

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
