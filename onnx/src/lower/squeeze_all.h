#pragma once

#include "inlay/opr/symbol_var.h"

namespace inlay::onnx {

/// Drops every axis of extent 1. A var's rank is fixed when it is made, so the axes whose extents are open
/// by then stay, and a plan or run in which one of them is 1 is refused.
SymbolVar squeeze_all(SymbolVar input, const OperatorNodeConfig& config);

}  // namespace inlay::onnx
