#pragma once

#include <cstdint>
#include <random>

namespace inlay::mem {

/// The standard fixes an engine's output but not a distribution's, and placements must be the same
/// everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// In [0, count).
  int below(int count) { return static_cast<int>(engine_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  /// In [0, 1).
  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace inlay::mem
