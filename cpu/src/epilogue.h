#pragma once

#include <span>
#include <vector>

#include "interpreter.h"

namespace inlay::cpu {

/// One step of an epilogue that is simple enough to be applied to sums while they are in registers.
struct Link {
  enum class Action : uint8_t { kAdd, kSubtract, kMultiply, kAtLeast, kAtMost };
  /// The slot that stands for `repeated_constant`.
  static constexpr size_t kConstant = 0;

  Action action;
  size_t slot = kConstant;
  std::array<float, kMaxLanes> repeated_constant{};
};

/// What is done to float32 sums on their way to the output. Its operands are in the slots that have their
/// numbers among the operator's inputs.
class Epilogue {
 public:
  static constexpr size_t kFirstOperand = 2;

  /// Leaves the sums as they are.
  Epilogue() : Epilogue(std::nullopt, false, {}) {}
  /// `operands` are the operator's inputs from `kFirstOperand` on: the bias, if any, then the formula's.
  Epilogue(const std::optional<opr::Formula>& formula, bool has_bias, std::span<const VarType> operands);

  /// Whether `links` are the whole epilogue, and can load and store vectors along these columns.
  bool fits_registers(const LoopAxis& columns) const;
  std::span<const Link> links() const { return links_; }

  /// The way for all other cases, with the same results.
  void finish(Block results, float* sums, int64_t sums_per_row) const;

 private:
  Interpreter interpreter_;
  std::vector<Link> links_;
  bool is_chain_ = false;
};

/// A dense matrix of sums as the output of a tile kernel.
Block block_of_sums(float* sums, int64_t sums_per_row);

}  // namespace inlay::cpu
