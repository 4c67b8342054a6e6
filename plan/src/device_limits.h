#pragma once

// What a device's memory rules out.

#include <optional>
#include <span>
#include <string>

#include "inlay/exec/plan.h"
#include "inlay/mem/pack.h"
#include "inlay/plan/draft.h"
#include "inlay/plan/options.h"

namespace inlay::plan {

/// Throws `NotEnoughMemory` if a device has no room for its arena and its resident weights.
void check_capacities(const exec::Plan& plan, const GraphOptions& options);

struct OversizedChunk {
  std::string description;
  size_t largest_buffer = 0;
};

/// A chunk of an accelerator's arena that none of its buffers can hold.
std::optional<OversizedChunk> find_oversized_chunk(const Draft& draft);

/// Moves buffers up so that none reaches across a multiple of `period`, as far as they are small enough.
/// `alignment` is a multiple of theirs.
void keep_off_borders(std::span<const mem::Buffer> buffers, std::span<int64_t> offsets, int64_t period,
                      int64_t alignment);

}  // namespace inlay::plan
