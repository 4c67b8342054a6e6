#pragma once

#include <atomic>

#include "inlay/core/builtin_operator.h"
#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// New random floats in each run. Its input is their shape.
class RandomOp final : public BuiltinOperator {
 public:
  enum class Distribution : uint8_t { kUniform, kNormal };
  struct Param {
    Distribution distribution = Distribution::kUniform;
    DType dtype = dtype::Float32();
    /// Each number is `offset + scale * x`, where x is in [0, 1) or standard normal.
    double offset = 0;
    double scale = 1;
    /// Without it each operator, in each process, has a sequence of its own.
    std::optional<int64_t> seed;
  };

  explicit RandomOp(const Param& param);
  const Param& param() const { return param_; }
  /// The seed, and how many draws came before this one. The operator keeps that count because it outlasts
  /// plans and kernels, so that a new plan does not repeat an earlier one's numbers.
  std::pair<uint64_t, uint64_t> next_draw() const;

  std::string_view name() const override { return "random"; }
  void visit_fields(Fields& fields) override;
  OperatorTraits traits() const override { return {}; }
  InputUse input_use(size_t) const override { return InputUse::kHostValue; }
  VarTypes infer(InferContext& context) const override;

 private:
  Param param_;
  /// Keeps operators with equal parameters from being merged, in a graph and in a saved plan.
  int64_t instance_;
  uint64_t entropy_;
  mutable std::atomic<uint64_t> draws_ = 0;
};

/// Turns uniform numbers into classes. Inputs: logits (batch, classes), and float64 (batch, samples) in [0,
/// 1).
class PickClassOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "pick_class"; }
  VarTypes infer(InferContext& context) const override;
};

SymbolVar random(SymbolVar shape, const RandomOp::Param& param, const OperatorNodeConfig& config = {});
/// Bools that hold with these probabilities.
SymbolVar bernoulli(SymbolVar probabilities, std::optional<int64_t> seed,
                    const OperatorNodeConfig& config = {});
/// Int64 classes (batch, samples), drawn with the softmax of each row of `logits` as their probabilities.
SymbolVar multinomial(SymbolVar logits, int64_t samples, std::optional<int64_t> seed,
                      const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
