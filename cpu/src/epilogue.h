#pragma once

#include <optional>
#include <span>
#include <vector>

#include "inlay/core/operator.h"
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

/// Where a tile kernel's sums go: through `links`, whose operands are in `block`, to a matrix.
struct Destination {
  float* data;
  ptrdiff_t row_stride;
  const Block* block = nullptr;
  std::span<const Link> links;
};

/// What is done to float32 sums on their way to the output. Its operands are in the slots that have their
/// numbers among the operator's inputs.
class Epilogue {
 public:
  static constexpr size_t kFirstOperand = 2;

  /// How much of the epilogue a tile kernel does. All routes give the same results.
  struct Route {
    std::span<const Link> links;
    /// Null if the links are all there is, and the kernel can write the output itself.
    const Interpreter* rest;

    /// `spare` has room for the block's sums, and is used if the route is not direct.
    Destination destination(const Block& results, const Destination& spare) const {
      if (rest) return {spare.data, spare.row_stride, &results, links};
      return {reinterpret_cast<float*>(results.origin[0]), results.rows.strides[0] / kFloatBytes, &results,
              links};
    }
    /// Does what the kernel has left.
    void finish(const Block& results, const Destination& spare) const;
  };

  /// Leaves the sums as they are.
  Epilogue() : Epilogue(std::nullopt, false, {}) {}
  /// `operands` are the operator's inputs from `kFirstOperand` on: the bias, if any, then the formula's.
  Epilogue(const std::optional<opr::Formula>& formula, bool has_bias, std::span<const VarType> operands);

  /// The quickest for results that lie like this.
  Route route(const LoopAxis& columns) const;

 private:
  Interpreter whole_;
  /// The same in two parts.
  std::vector<Link> links_;
  Interpreter after_links_;
  bool has_only_links_ = false;
};

}  // namespace inlay::cpu
