#pragma once

#include <memory>

#include "inlay/core/kernel.h"
#include "inlay/core/packing.h"

namespace inlay {

/// A constant in the memory of `comp_node`: as it is without a packing, and otherwise packed, as a vector.
/// Whoever asks `cache` for the same shares the bytes.
std::shared_ptr<const DeviceTensorND> load_weight(const ConstantPtr& constant, const Packing* packing,
                                                  CompNode comp_node, WeightCache& cache,
                                                  PieceReader& reader);

/// The same if somebody holds it already, and otherwise null.
std::shared_ptr<const DeviceTensorND> find_weight(const Constant& constant, const Packing* packing,
                                                  CompNode comp_node, WeightCache& cache);

}  // namespace inlay
