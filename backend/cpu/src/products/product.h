#pragma once

// The one form that convolutions and matrix products take: a matrix with a row for each window of the input,
// which is never stored, times a matrix of weights.

#include "products/encoded_matrix.h"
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
  /// Null unless `packed` holds encoded weights.
  const Packing* encoding = nullptr;
  DType input_dtype;
  DType weight_dtype;
  PerAxis<Repeat> repeats;
  const Prologue::Bound* prologue = nullptr;
  /// The instances that are computed, if not all. The functions below count from the first of them.
  std::optional<Interval> instances;

  /// Leaves only the results of the slice, which `packed` then holds.
  void narrow_to(const WeightSlice& slice);
  int64_t instance_count() const;
  Instance instance(int64_t number) const;
  bool is_all_float32() const {
    return input_dtype == dtype::Float32() && weight_dtype == dtype::Float32() && !encoding;
  }
  std::optional<EncodedMatrix> encoded_matrix(int64_t instance) const;
  const float* packed_matrix(int64_t instance, PanelShape shape) const {
    return packed + instance * weights.depth() * shape.padded(weights.columns.count);
  }
  /// A row for each channel. The weights are float32, and have no more columns than a panel.
  Plane weights_of_tap(int64_t instance_number, int64_t tap, PanelShape shape) const;
};

/// What stays the same from one run of a kernel that sums in float32 to the next.
struct FloatSetup {
  const TileKernels& kernels = tile_kernels();
  Epilogue epilogue;
  int threads = 1;
  /// As `MatMulOp::may_quantize_data`.
  bool may_quantize_data = false;

  PanelShape panel_shape() const { return {kernels.panel_width(), kernels.lanes}; }
};

/// The first is for a product that is all float32, and the second for other factors that give float32 sums.
void multiply_floats(const Product& product, const FloatSetup& setup);
void multiply_widened(const Product& product, const FloatSetup& setup);

/// For every other dtype. There is no epilogue, but a bias lies in the slot of an epilogue's first operand.
void multiply_generic(const Product& product, DType dtype, bool has_bias, int threads);

}  // namespace inlay::cpu
