#pragma once

#include <optional>

#include "formulas/stripper.h"
#include "indexing/slots.h"

namespace inlay::cpu {

/// A formula that quantises the sum of two dequantised inputs, or just one, perhaps after a ReLU or a clip.
/// All have one dtype. It runs in one pass, with the bits that its terms would give.
struct QuantizedSum {
  struct Summand {
    size_t slot;
    float scale;
    float zero;
  };

  /// Absent for any other formula.
  static std::optional<QuantizedSum> recognise(const opr::Formula& formula);

  /// Whether all columns are adjacent, as `run` needs them.
  bool suits(const SlotLoop& columns) const;
  void run(const SlotRect& block) const;

  Summand first;
  std::optional<Summand> second;
  std::optional<Bounds> bounds;
  Stripper::Quantization result;
};

}  // namespace inlay::cpu
