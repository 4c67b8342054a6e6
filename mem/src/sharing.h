#pragma once

// What views and overwrites have in common.

#include "inlay/mem/storage.h"

namespace inlay::mem {

/// Whether a dense `region` is all of `chunk`, at every size, so that the caller's buffer can stand for it.
bool fills_chunk(const Program& program, const Region& region, const Chunk& chunk);

/// Drops the chunks that no binding names any more.
StorageMap without_unused_chunks(StorageMap storage);

}  // namespace inlay::mem
