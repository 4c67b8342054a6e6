#pragma once

#include <cstdint>

namespace inlay {

/// How a thread's floating-point unit rounds, and whether it takes denormal numbers for 0.
class FloatMode {
 public:
  /// The calling thread's.
  static FloatMode current();
  /// Rounding to nearest, with denormals and without traps.
  static FloatMode standard();

  FloatMode flushing_denormals() const;

 private:
  friend class ScopedFloatMode;
  explicit FloatMode(uint64_t control) : control_(control) {}

  uint64_t control_;
};

/// Puts the calling thread in a mode until the scope ends.
class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(FloatMode mode);
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;
  ~ScopedFloatMode();

 private:
  FloatMode outer_ = FloatMode::current();
};

}  // namespace inlay
