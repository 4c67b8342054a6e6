#pragma once

#include <vector>

#include "inlay/core/builtin_operator.h"
#include "inlay/opr/formula.h"

namespace inlay::opr {

/// softmax(score terms(scale * Q K)) V in float32. The compiler makes it from operators whose shapes it has
/// checked.
///
/// The inputs have the output's rank. In logical order they are Q (batch..., queries, size), K (batch...,
/// size, keys), V (batch..., keys, width), the operand (batch..., queries, keys) of each score term that has
/// one, and perhaps bools (batch..., queries, 1) that mark the queries whose result is 0. Extents of 1
/// broadcast. On a batch axis any divisor of the output's extent will do: each entry then serves that many
/// neighbours.
class AttentionOp final : public BuiltinOperator {
 public:
  static constexpr size_t kQuery = 0;
  static constexpr size_t kKey = 1;
  static constexpr size_t kValue = 2;
  static constexpr size_t kFirstOperand = 3;
  /// Limits that let a kernel keep its blocks on the stack. The first is for both size and width.
  static constexpr int64_t kMaxHeadSize = 512;
  static constexpr size_t kMaxScoreTerms = 8;

  /// Maths on each score.
  struct ScoreTerm {
    /// ADD, SUB, MUL, TRUE_DIV, MAX or MIN of the score and the operand, or TANH of the score. WHERE puts
    /// `fill` in the score's place where the operand is not 0.
    Mode mode = Mode::ADD;
    /// The numbers that a bool operand stands for.
    float if_true = 1;
    float if_false = 0;
    float fill = 0;

    bool has_operand() const { return mode != Mode::TANH; }
  };

  struct Param {
    /// The output's, in logical order.
    Dims shape;
    /// Axis `i` of the output and of Q is the logical axis `order[i]`.
    std::vector<size_t> order;
    float scale = 1;
    std::vector<ScoreTerm> score_terms;
    /// Whether probabilities that are NaN, as those of a query that sees no key, count as 0.
    bool zeroes_nan = false;
    bool has_blanks = false;
    /// Of the result. Like the inputs, it may be float32, float16 or bfloat16; the maths is in float32.
    DType dtype;
  };

  explicit AttentionOp(Param param) : param_(std::move(param)) {}
  const Param& param() const { return param_; }

  std::string_view name() const override { return "attention"; }
  void visit_fields(Fields& fields) override;
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;

  VarType output_type() const;

 private:
  Param param_;
};

}  // namespace inlay::opr
