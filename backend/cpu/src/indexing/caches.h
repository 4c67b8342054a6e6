#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace inlay::cpu {

/// The size of a core's L2 cache. It may decide how work is cut into blocks, but never a result or a plan.
inline int64_t l2_cache_bytes() {
  // ARM's systems do not tell.
  constexpr int64_t kLeast = 256 << 10;
  static const int64_t bytes = std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), kLeast);
  return bytes;
}

}  // namespace inlay::cpu
