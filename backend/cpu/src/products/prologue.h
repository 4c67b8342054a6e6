#pragma once

#include <span>

#include "formulas/interpreter.h"
#include "formulas/shortcut.h"
#include "indexing/windows.h"
#include "inlay/opr/product_op.h"
#include "products/tile_kernels.h"

namespace inlay::cpu {

/// What is done to a pointwise convolution's input on its way into a tile.
class Prologue {
 public:
  /// Its results are float32, whatever the data's dtype.
  explicit Prologue(const opr::ProductOp::Prologue& description);

  /// A prologue with one run's operands.
  class Bound {
   public:
    /// The operands are the last of `inputs`. The stride is in elements.
    Bound(const Prologue& prologue, std::span<const DeviceTensorND* const> inputs, ptrdiff_t channel_stride);

    /// Writes the values for `channels`, the first of which `rows` point at, as a dense matrix.
    void apply(std::span<const float* const> rows, Interval channels, float* values) const;
    /// The same for rows at even distances, which begin at those channels.
    void apply(const Plane& data, const Plane& values, int64_t rows, Interval channels) const;

   private:
    const Prologue& prologue_;
    ptrdiff_t channel_stride_;
    const TileKernels& kernels_ = tile_kernels();
    /// The operands' addresses at channel 0.
    SlotRect operands_;
    bool takes_shortcut_;
  };

 private:
  Interpreter interpreter_;
  /// Set if a shortcut does the whole prologue.
  std::optional<Shortcut> shortcut_;
  size_t data_slot_;
  size_t operand_count_;
};

}  // namespace inlay::cpu
