// While it is loaded, Highway 1.0's shared library times its clock for about 7 ms, which is longer than a
// small model's run. Only its benchmarking functions use the result, so this definition takes the place of
// its own.

#include <cstdint>

namespace hwy::platform {

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage): Highway's name, which it looks up.
uint64_t TimerResolution() { return 1; }

}  // namespace hwy::platform
