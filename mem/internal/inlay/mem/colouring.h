#pragma once

#include <span>
#include <vector>

#include "inlay/mem/pack.h"

namespace inlay::mem {

/// Buffers grouped into storages: sets with disjoint lifetimes, each as large as its largest member.
struct Colouring {
  std::vector<size_t> storage_of_buffer;
  std::vector<int64_t> storage_sizes;
};

/// In the order of their first steps, each buffer joins the smallest free storage that fits, else
/// enlarges the largest free one, else opens a new one.
Colouring colour_intervals(std::span<const Buffer> buffers);

}  // namespace inlay::mem
