#pragma once

// How float32 sums of any length stay accurate. Adding n terms one by one can lose n / 2 units in the last
// place of each, so a sum is made in three levels, which together lose under 2e-5:
//
//   1. A section of at most `kSectionTerms` terms is summed from 0.
//   2. The sections' sums are added to a running total.
//   3. After every `kSectionsPerCarry` sections that total is carried into a second float, and keeps only
//      what the second cannot hold.

#include <cmath>
#include <cstdint>

namespace inlay::cpu {

inline constexpr int64_t kSectionTerms = 512;
inline constexpr int64_t kSectionsPerCarry = 64;

/// Whether a carry is due before this section, counted from 0.
constexpr bool is_carry_due(int64_t section) { return section > 0 && section % kSectionsPerCarry == 0; }

/// Moves `carried * scale + total` into `carried`, and leaves the rounding error in `total`.
inline void carry(float& total, float& carried, float scale = 1) {
  const double exact = double{carried} * scale + total;
  carried = static_cast<float>(exact);
  total = std::isfinite(carried) ? static_cast<float>(exact - carried) : 0;
}

}  // namespace inlay::cpu
