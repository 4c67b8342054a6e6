#pragma once

// Before opset 7, broadcasting did not follow NumPy. These give an operand the axes with which it does.

#include "lower/node_view.h"

namespace inlay::onnx {

constexpr int kFirstNumpyBroadcastOpset = 7;

/// Input 1 of a binary operator, lined up with input 0 as the attributes `broadcast` and `axis` say.
SymbolVar right_operand(NodeView& node);

/// Input 1 of PRelu. A vector had an entry for each channel.
SymbolVar prelu_slope(NodeView& node);

}  // namespace inlay::onnx
