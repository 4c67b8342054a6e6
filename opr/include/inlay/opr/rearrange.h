#pragma once

// Operators made of views and copies. Negative axes count from the end.

#include <cstdint>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// A matrix whose rows are the axes before `axis`, which is in [-rank, rank].
SymbolVar flatten(SymbolVar input, int axis, const OperatorNodeConfig& config = {});

/// Consecutive parts of an axis, as views. `sizes` is an integer vector whose sum is the axis's extent.
SymbolVarArray split(SymbolVar input, int axis, SymbolVar sizes, const OperatorNodeConfig& config = {});
/// Parts of `ceil(extent / count)` each, but for the last, which has what is left.
SymbolVarArray split_evenly(SymbolVar input, int axis, size_t count, const OperatorNodeConfig& config = {});

/// Repeats the whole input along each axis, as often as the integer vector `repeats` says.
SymbolVar tile(SymbolVar input, SymbolVar repeats, const OperatorNodeConfig& config = {});

/// Which varies more slowly along the deep tensor's channel axis: the place in the block, or the channel.
enum class BlockOrder : uint8_t { kBlockFirst, kChannelFirst };

/// (N, C * block * block, H, W) to (N, C, H * block, W * block), and back.
SymbolVar depth_to_space(SymbolVar input, int64_t block, BlockOrder order = BlockOrder::kBlockFirst,
                         const OperatorNodeConfig& config = {});
SymbolVar space_to_depth(SymbolVar input, int64_t block, BlockOrder order = BlockOrder::kBlockFirst,
                         const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
