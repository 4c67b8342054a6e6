#include "lower/squeeze_all.h"

#include "inlay/core/dim_analysis.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/shape_guard_ops.h"
#include "inlay/opr/views.h"

namespace inlay::onnx {

SymbolVar squeeze_all(SymbolVar input, const OperatorNodeConfig& config) {
  Dims axes;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    if (input.type().shape[axis] == 1) axes.emplace_back(axis);
  }
  const SymbolVar squeezed = opr::squeeze(input, opr::integers(input.graph(), axes), config);
  return all_constant(squeezed.type().shape) ? squeezed
                                             : opr::make_var<opr::ExpectSqueezedOp>({squeezed}, config);
}

}  // namespace inlay::onnx
