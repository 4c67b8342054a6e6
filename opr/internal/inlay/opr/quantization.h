#pragma once

// What an importer builds quantised operators from.

#include "inlay/opr/convolution.h"
#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// As `Formula::quantize` and `Formula::dequantize`, on operands that broadcast. `x` of the first, the scale
/// and the zero point are cast to float32. A rewrite turns products between the two into integer ones.
SymbolVar quantize(SymbolVar x, SymbolVar scale, SymbolVar zero, DType dtype,
                   const OperatorNodeConfig& config = {});
SymbolVar dequantize(SymbolVar x, SymbolVar scale, SymbolVar zero, const OperatorNodeConfig& config = {});

/// The float32 vector (max(0, highest element), max(0, -lowest element)) of a float32 tensor. It ignores NaN.
SymbolVar extremes(SymbolVar x, const OperatorNodeConfig& config = {});

/// As in `ProductOp::Sums::kInt32`.
struct ZeroPoints {
  SymbolVar data;
  SymbolVar weights;
};

SymbolVar integer_matmul(SymbolVar a, SymbolVar b, const ZeroPoints& zeros,
                         const OperatorNodeConfig& config = {});
/// `bias` may be an empty handle.
SymbolVar integer_conv(SymbolVar x, SymbolVar filter, SymbolVar bias, const ZeroPoints& zeros,
                       const ConvParam& param, const OperatorNodeConfig& config = {});

/// The float32 product of operands that are each float32, float16 or bfloat16. The flag is `MatMulOp`'s.
SymbolVar float32_matmul(SymbolVar a, SymbolVar b, bool may_quantize_data,
                         const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
