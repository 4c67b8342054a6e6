#pragma once

// The two ways in which a value gets another's bytes. A refusal keeps its reason in the binding.

#include "inlay/mem/storage.h"
#include "inlay/mem/timeline.h"

namespace inlay::mem {

/// Grants the views that strides can express and every reader accepts. A view that fills the caller's
/// output buffer moves its whole chunk there.
StorageMap forward_views(const Program& program, StorageMap storage, bool enabled);

/// Lets outputs overwrite inputs whose chunks nobody reads later. Views come first, because a chunk
/// is dead only once all its views are.
StorageMap forward_overwrites(const Program& program, StorageMap storage, const Timeline& timeline,
                              bool enabled);

}  // namespace inlay::mem
