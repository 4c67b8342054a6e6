#pragma once

// A step that runs several operators piece by piece. To the other passes it is an operator like any other,
// and the rows that it holds are its scratch:
//
//   | rows that last from turn to turn | pieces, which share bytes as the tensors of a plan do |

#include <string>

#include "inlay/core/program.h"
#include "inlay/rewrite/count_work.h"
#include "timing.h"

namespace inlay::plan {

struct Loop {
  static constexpr size_t kMostOperands = 32;

  /// A range of the scratch.
  struct Block {
    std::string name;
    /// With the most rows that it holds in place of the whole extent.
    VarType type;
    size_t size = 0;
    /// Alive in each turn during the stages [first_stage, end_stage), or all the time.
    size_t first_stage = 0;
    size_t end_stage = 0;
    bool lasts = false;
    size_t offset = 0;
  };

  /// What a stage runs, and where its tensors lie. Blocks are given by their indices.
  struct Member {
    OperatorPtr op;
    std::string name;
    VarTypes input_types;
    VarType output_type;
    Split split;
    std::optional<View> view;
    /// That of the stage's rows.
    Dim extent;
    /// By operand, which of the loop's inputs it is, and the block for a contiguous copy of its piece.
    std::vector<std::optional<size_t>> inputs;
    std::vector<std::optional<size_t>> staged_inputs;
    /// For a whole result, which of the loop's outputs it is.
    std::optional<size_t> output;
    /// For a rolling one, the whole shape with the strides of its buffer.
    Region rolling;
    /// The product of the extents that lie further out in memory than the axis that is cut.
    Dim outer_positions;
    std::optional<size_t> buffer;
    std::optional<size_t> carry;
    /// Where the kernel writes, if not straight into the result.
    std::optional<size_t> staged_output;
    std::optional<size_t> workspace;
    /// What rounding has taken from each element of a combined result.
    std::optional<size_t> remainders;
    /// The stages with a carry whose buffers are free once this one has run.
    std::vector<size_t> last_reads;

    size_t axis() const { return std::get<size_t>(split.along); }
  };

  /// These three are by stage.
  std::vector<Stage> stages;
  std::vector<StageTiming> timings;
  std::vector<Member> members;

  std::vector<Block> blocks;
  /// The end of the blocks that last, and of all.
  size_t lasting_bytes = 0;
  size_t scratch_bytes = 0;

  VarTypes outputs;
  std::vector<bool> accepts_strides;
  std::vector<MayOverwrite> overwrites;
  rewrite::Work work;
};

class LoopOp final : public BuiltinOperator {
 public:
  explicit LoopOp(Loop loop) : loop_(std::move(loop)) {}
  const Loop& loop() const { return loop_; }

  std::string_view name() const override { return "loop"; }
  std::optional<std::string> parameters() const override { return std::nullopt; }
  VarTypes infer(InferContext&) const override { return loop_.outputs; }
  bool accepts_strides(size_t input) const override { return loop_.accepts_strides[input]; }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.overwrites = loop_.overwrites};
  }

 private:
  Loop loop_;
};

/// The value and the axis whose positions are the rows of a node under `split`.
inline std::pair<ValueId, size_t> rows_of(const Node& node, const Split& split) {
  if (const size_t* const axis = std::get_if<size_t>(&split.along)) return {node.outputs[0], *axis};
  size_t input = 0;
  while (!split.windows[input]) ++input;
  return {node.inputs[input], split.windows[input]->axis};
}

/// Throws `InternalError` unless every piece finds the rows that it reads. It uses none of `time_stages`'s
/// reasoning.
void verify_loop(const Node& node, const Loop& loop);

}  // namespace inlay::plan
