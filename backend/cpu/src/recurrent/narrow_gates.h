#pragma once

#include <cstdint>
#include <span>

namespace inlay::cpu {

/// Adds one row times each gate's matrix to that gate's sums, with the bits that a tile would give. The
/// matrices follow each other, and each is one panel of `size` rows and `width` columns. A gate so narrow has
/// too few sums to fill the CPU's pipelines, so up to four go together.
void add_narrow_gates(const float* state, const float* matrices, int64_t size, int64_t width,
                      std::span<float* const> sums);

}  // namespace inlay::cpu
