#pragma once

// Tensors in which a run of elements along one axis shares a scale and a zero point. From constants these
// functions make constants, which stay in their files and keep their encoding.

#include "inlay/core/encoding.h"
#include "lower/quantized/operands.h"

namespace inlay::onnx {

struct Blocks {
  size_t axis = 0;
  /// Positive. The last block may be shorter.
  int64_t size = 1;

  /// With an element for each block of a tensor of this shape.
  Dims parameter_shape(Dims shape) const;
};

/// A parameter of rank 0 as it is, and one with an element for each block repeated to broadcast to `tensor`.
SymbolVar repeated(SymbolVar parameter, Blocks blocks, SymbolVar tensor);

/// `(codes - zero) * scale` as `dtype`, from int8 or uint8. The parameters are as for `repeated`, and the
/// zero point may be an empty handle.
SymbolVar dequantized(SymbolVar codes, const Quantization& quantization, Blocks blocks, DType dtype);

/// To constant extents.
SymbolVar with_shape(SymbolVar x, const Dims& shape);

/// The first `count` unsigned integers of 2, 4 or 8 bits in each row of uint8, low bits first, as uint8.
SymbolVar unpacked(SymbolVar bytes, int bits, const Dim& count);

}  // namespace inlay::onnx
