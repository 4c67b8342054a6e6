#pragma once

#include <memory>

#include "inlay/core/kernel.h"
#include "inlay/core/packing.h"
#include "inlay/core/weight_block.h"

namespace inlay {

/// A constant in the memory of `comp_node`: as it is without a packing, and otherwise packed, as a vector.
/// Whoever asks `cache` for the same shares the bytes. What is packed for the host goes into `block`.
std::shared_ptr<const DeviceTensorND> load_weight(const ConstantPtr& constant, const Packing* packing,
                                                  CompNode comp_node, WeightCache& cache, PieceReader& reader,
                                                  WeightBlock* block = nullptr);

/// The same if somebody holds it already, and otherwise null.
std::shared_ptr<const DeviceTensorND> find_weight(const Constant& constant, const Packing* packing,
                                                  CompNode comp_node, WeightCache& cache);

}  // namespace inlay
