#include "lower/quantized/dynamic_range.h"

#include "inlay/core/fail.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/quantization.h"
#include "inlay/opr/views.h"

namespace inlay::onnx {

Quantization dynamic_quantization(SymbolVar x) {
  if (x.dtype() != dtype::Float32()) fail("its input 0 must be float32, not {}", x.dtype().name());
  const SymbolVar extremes = opr::extremes(x);
  const SymbolVar above = opr::select(extremes, 0, x.make_scalar(0));
  const SymbolVar below = opr::select(extremes, 0, x.make_scalar(1));
  const SymbolVar range = above + below;
  const SymbolVar none = range.make_scalar_dt(0);
  // ONNX's formula would divide by 0 for a tensor of zeros. ONNX Runtime gives that tensor the scale 1.
  const SymbolVar scale = opr::where(opr::Elemwise::make({range, none}, opr::Elemwise::Mode::EQ),
                                     range.make_scalar_dt(1), range / 255);
  return {scale, opr::quantize(below, scale, none, dtype::Uint8())};
}

}  // namespace inlay::onnx
