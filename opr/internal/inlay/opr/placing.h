#pragma once

// Operators that put one tensor into the frame of another shape. Each is ONNX's of that name.

#include <vector>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// `cache` with `update` written along `axis`, from each sample's entry of `starts` on, or from 0 for an
/// empty handle. It is one scatter of the cache, which asks to run in place.
SymbolVar tensor_scatter(SymbolVar cache, SymbolVar update, SymbolVar starts, int axis, bool circular,
                         const OperatorNodeConfig& config = {});

/// Gives `axes` the extents `shape`, by cutting or by adding zeros at both ends, an odd element at the far
/// one.
SymbolVar center_crop_pad(SymbolVar input, SymbolVar shape, const std::vector<int>& axes,
                          const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
