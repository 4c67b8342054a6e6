#pragma once

#include <unistd.h>

#include <cstdint>

namespace inlay::cpu {

/// The size of a core's L2 cache. It may decide how work is cut into blocks, but never a result or a plan.
/// It is 0 or less where the system does not tell, as on ARM.
inline int64_t l2_cache_bytes() {
  static const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes;
}

}  // namespace inlay::cpu
