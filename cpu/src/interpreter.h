#pragma once

#include <array>
#include <span>
#include <vector>

#include "inlay/core/operator.h"
#include "loop_nest.h"
#include "terms.h"

namespace inlay::cpu {

/// `formula` with a constant in place of each input that is a constant of one float32 element.
/// `inputs[0]` is the formula's input `first`.
opr::Formula inline_scalars(opr::Formula formula, std::span<const VarType> inputs, size_t first = 0);

/// Works out a formula term by term, on pieces so small that all the terms' values stay in the L1 cache.
class Interpreter {
 public:
  Interpreter() = default;
  explicit Interpreter(const opr::Formula& formula);

  /// Takes any strides. The output may be the very same elements as an input.
  void run(const Block& block) const;

 private:
  struct Step {
    opr::Formula::Term term;
    TermFunction function = nullptr;
    DType operand_dtype;
    std::array<float, kMaxLanes> repeated_constant{};
  };

  void run_piece(const Block& block, const Addresses& origin, int64_t rows, int64_t columns) const;

  std::vector<Step> steps_;
  /// The room for each term's values, in bytes and in elements of the widest dtype.
  int64_t register_bytes_ = 0;
  int64_t capacity_ = 0;
};

}  // namespace inlay::cpu
