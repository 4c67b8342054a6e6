#pragma once

// The three ways in which a value shares another's bytes, in the order in which they are decided.
// A refusal keeps its reason in the binding.

#include <set>
#include <utility>

#include "inlay/mem/storage.h"
#include "inlay/mem/timeline.h"

namespace inlay::mem {

/// Places the inputs of concats, but for `excluded`, inside their results. It comes first, because it
/// changes the strides that views start from.
StorageMap forward_parts(const Program& program, StorageMap storage, const std::set<ValueId>& excluded);

/// Grants the views that strides can express and every reader accepts. A view that fills the caller's
/// output buffer moves its whole chunk there.
StorageMap forward_views(const Program& program, StorageMap storage, bool enabled);

/// Lets outputs overwrite inputs whose chunks nobody reads later. Views come first, because a chunk
/// is dead only once all its views are.
StorageMap forward_overwrites(const Program& program, StorageMap storage, const Timeline& timeline,
                              bool enabled);

/// The chunks of an output and an input of `node` that would be one if the node were the input's last reader.
std::vector<std::pair<ChunkId, ChunkId>> possible_overwrites(const Program& program,
                                                             const StorageMap& storage, const Node& node);

}  // namespace inlay::mem
