#pragma once

#include "inlay/core/inference.h"
#include "inlay/opr/rearrange.h"

namespace inlay::onnx {

/// Softmax or one of its kin.
using AlongAxis = SymbolVar (*)(SymbolVar, int, const OperatorNodeConfig&);

/// Before opset 13, `axis` and all later ones are taken as one.
inline SymbolVar apply_along_axis(AlongAxis build, SymbolVar input, int axis, int64_t opset,
                                  const OperatorNodeConfig& config) {
  if (opset >= 13 || normalize_axis(axis, input.rank()) + 1 == input.rank())
    return build(input, axis, config);
  return build(opr::flatten(input, axis), 1, config).reshape(input.symshape());
}

}  // namespace inlay::onnx
