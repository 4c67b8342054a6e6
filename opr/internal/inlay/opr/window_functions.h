#pragma once

// Rarer operators with a window, most of them composed of pools and convolutions. Each is ONNX's of that
// name.

#include <utility>

#include "inlay/opr/pooling.h"

namespace inlay::opr {

SymbolVar lp_pool(SymbolVar x, const PoolParam& param, int64_t p, const OperatorNodeConfig& config = {});
SymbolVar global_lp_pool(SymbolVar x, int64_t p, const OperatorNodeConfig& config = {});

/// Zeros of the given `shape`, with each element of `x` at its index in the flattened result.
SymbolVar max_unpool(SymbolVar x, SymbolVar indices, SymbolVar shape, const OperatorNodeConfig& config = {});
/// The least shape that a pool with explicit pads turns into that of `x`.
SymbolVar unpooled_shape(SymbolVar x, const PoolParam& param);

/// Adds up the windows that `columns` (batch, channels * taps, windows) holds. The pads are explicit.
SymbolVar col2im(SymbolVar columns, SymbolVar image_shape, SymbolVar block_shape, const Window& window,
                 const OperatorNodeConfig& config = {});

/// A depthwise convolution of (batch, channels, time) that looks back into `past`, or into zeros for an empty
/// handle. Gives the result, after a SiLU if that is asked for, and the next call's `past`.
std::pair<SymbolVar, SymbolVar> causal_conv(SymbolVar x, SymbolVar filter, SymbolVar bias, SymbolVar past,
                                            bool silu, const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
