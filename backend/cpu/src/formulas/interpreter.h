#pragma once

#include <array>
#include <memory>
#include <vector>

#include "formulas/quantized_sum.h"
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
    /// 3 for a fused `a * b + c`.
    size_t operand_count;
    /// Null for an input, a constant, and a product that is fused into its sum.
    TermFunction function = nullptr;
    DType operand_dtype;
    int64_t register_number = 0;
    std::array<float, kMaxLanes> repeated_constant{};
  };

  /// Saves a pass for each `a * b + c`.
  void join_products_to_sums();
  /// Gives how many there are. A term takes over one whose values nothing reads any more.
  int64_t assign_registers();
  void run_piece(const SlotRect& block, const Addresses& origin, int64_t rows, int64_t columns) const;

  std::vector<Instruction> instructions_;
  /// Null unless the formula is one.
  std::shared_ptr<const QuantizedSum> quantized_sum_;
  /// The size of a register, in bytes and in elements of the widest dtype.
  int64_t register_bytes_ = 0;
  int64_t capacity_ = 0;
};

}  // namespace inlay::cpu
