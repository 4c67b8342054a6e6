#pragma once

#include "lower/quantized/operands.h"

namespace inlay::onnx {

/// The scale and uint8 zero point that DynamicQuantizeLinear finds for a float32 tensor.
Quantization dynamic_quantization(SymbolVar x);

}  // namespace inlay::onnx
