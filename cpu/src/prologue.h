#pragma once

#include "inlay/core/kernel.h"
#include "inlay/opr/product_op.h"
#include "tile_kernels.h"
#include "windows.h"

namespace inlay::cpu {

/// What is done to a pointwise convolution's input on its way into a tile, with one run's operands.
class Prologue {
 public:
  Prologue(const Interpreter& interpreter, const opr::ProductOp::Prologue& description,
           const KernelContext& context);

  /// Writes the values for the tile's `rows` rows and its `channels` into `spare`, and points the tile at
  /// them through `pointers`.
  void apply(ProductTile& tile, int64_t rows, Interval channels, float* spare, TapRows& pointers) const;

 private:
  const Interpreter& interpreter_;
  size_t data_slot_;
  /// The operands at channel 0.
  Block operands_;
};

}  // namespace inlay::cpu
