#pragma once

// The usual beginning of an epilogue or a prologue, which tile kernels apply while values are in registers:
//
//   min(max((x + a) * b + c, lower), upper)
//
// Any part may be absent. It gives the bits that the interpreter would.

#include <array>
#include <limits>
#include <optional>

#include "indexing/slots.h"
#include "inlay/opr/formula.h"

namespace inlay::cpu {

struct Bounds {
  float lower = -std::numeric_limits<float>::infinity();
  float upper = std::numeric_limits<float>::infinity();
};

/// Where a tile kernel's results go, with a shortcut's operands. Columns are adjacent; strides are in
/// elements.
struct Destination {
  struct Operand {
    const float* data = nullptr;
    ptrdiff_t row_stride = 0;
  };

  float* data;
  ptrdiff_t row_stride;
  /// The operands a, b and c of the formula above.
  std::array<Operand, 3> operands{};
  std::optional<Bounds> bounds;
};

class Shortcut {
 public:
  Shortcut() = default;
  /// Takes out of `formula` the first steps that it applies to its input `x`, which then stands for their
  /// result.
  static Shortcut take_from(opr::Formula& formula, size_t x);

  bool is_empty() const { return slots_ == Shortcut().slots_ && !bounds_; }
  /// Whether the operands' columns are adjacent.
  bool suits(const SlotLoop& columns) const;
  /// Whether an operand is the very elements of the output.
  bool reads_output(const Addresses& origin) const;
  /// Has `destination` apply this shortcut, with the operands that `block` points at.
  void attach(Destination& destination, const SlotRect& block) const {
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (!slots_[i]) continue;
      destination.operands[i] = {reinterpret_cast<const float*>(block.origin[*slots_[i]]),
                                 block.rows.step[*slots_[i]] / ptrdiff_t{sizeof(float)}};
    }
    destination.bounds = bounds_;
  }

 private:
  std::array<std::optional<size_t>, 3> slots_;
  std::optional<Bounds> bounds_;
};

/// Whether all that is left of a formula is its input `x`.
bool is_just_input(const opr::Formula& formula, size_t x);

}  // namespace inlay::cpu
