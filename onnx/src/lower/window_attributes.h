#pragma once

// The attributes that float and quantised convolutions and pools share.

#include "inlay/opr/convolution.h"
#include "inlay/opr/pooling.h"
#include "lower/node_view.h"

namespace inlay::onnx {

opr::Window window(NodeView& node);
opr::ConvParam conv_param(NodeView& node);
opr::PoolParam pool_param(NodeView& node);

/// That input, which must agree with the attribute `kernel_shape`.
SymbolVar checked_filter(NodeView& node, size_t index);

}  // namespace inlay::onnx
