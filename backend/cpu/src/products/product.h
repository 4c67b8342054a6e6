#pragma once

// The one form that convolutions and matrix products take: a matrix with a row for each window of the input,
// which is never stored, times a matrix of weights.

#include "products/epilogue.h"
#include "products/prologue.h"
#include "products/tile_kernels.h"
#include "products/weights.h"

namespace inlay::cpu {

struct Product {
  /// An axis along which the weights change too: a convolution's groups, or a batch of matrices.
  struct Repeat {
    SlotLoop results;
    ptrdiff_t input_stride;
    ptrdiff_t weight_stride;
  };
  /// One of the products that the repeats stand for.
  struct Instance {
    ptrdiff_t input_offset;
    Weights weights;
    Addresses results;
  };

  Windows windows;
  Weights weights;
  /// The tensor that `weights` describes, unless `packed` holds a matrix for each instance.
  const std::byte* weight_tensor = nullptr;
  const float* packed = nullptr;
  PerAxis<Repeat> repeats;
  const Prologue::Bound* prologue = nullptr;
  /// The instances that are computed, if not all. The functions below count from the first of them.
  std::optional<Interval> instances;

  /// Leaves only the results of the slice, which `packed` then holds.
  void narrow_to(const WeightSlice& slice);
  int64_t instance_count() const;
  Instance instance(int64_t number) const;
  const float* packed_matrix(int64_t instance, PanelShape shape) const {
    return packed + instance * weights.depth() * shape.padded(weights.columns.count);
  }
};

/// What stays the same from one run of a float32 kernel to the next.
struct FloatSetup {
  const TileKernels& kernels = tile_kernels();
  Epilogue epilogue;
  int threads = 1;

  PanelShape panel_shape() const { return {kernels.panel_width(), kernels.lanes}; }
};

void multiply_floats(const Product& product, const FloatSetup& setup);

/// For every other dtype. There is no epilogue, but a bias lies in the slot of an epilogue's first operand.
void multiply_generic(const Product& product, DType dtype, bool has_bias, int threads);

}  // namespace inlay::cpu
