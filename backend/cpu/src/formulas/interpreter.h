#pragma once

#include <array>
#include <vector>

#include "formulas/terms.h"
#include "indexing/slots.h"

namespace inlay::cpu {

/// Works out a formula term by term, on pieces so small that all the terms' values stay in the L1 cache.
class Interpreter {
 public:
  Interpreter() = default;
  explicit Interpreter(const opr::Formula& formula);

  /// Takes any strides. The output may be the very same elements as an input.
  void run(const SlotRect& block) const;

 private:
  struct Instruction {
    opr::Formula::Term term;
    TermFunction function = nullptr;
    DType operand_dtype;
    std::array<float, kMaxLanes> repeated_constant{};
  };

  void run_piece(const SlotRect& block, const Addresses& origin, int64_t rows, int64_t columns) const;

  std::vector<Instruction> instructions_;
  /// The room for each term's values, in bytes and in elements of the widest dtype.
  int64_t register_bytes_ = 0;
  int64_t capacity_ = 0;
};

}  // namespace inlay::cpu
