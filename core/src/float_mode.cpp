// <cfenv> knows nothing of flushing, so the control register is used directly.

#include "inlay/core/float_mode.h"

#if defined(__SSE2__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace inlay {
namespace {

#if defined(__SSE2__)
constexpr uint64_t kStandard = _MM_MASK_MASK;
constexpr uint64_t kDenormalsAreZero = 1 << 6;
constexpr uint64_t kFlushBits = _MM_FLUSH_ZERO_ON | kDenormalsAreZero;

uint64_t read_control() { return _mm_getcsr() & ~_MM_EXCEPT_MASK; }
void write_control(uint64_t control) {
  _mm_setcsr(static_cast<unsigned>(control) | (_mm_getcsr() & _MM_EXCEPT_MASK));
}
#elif defined(__aarch64__)
constexpr uint64_t kStandard = 0;
constexpr uint64_t kFlushBits = 1 << 24;

uint64_t read_control() {
  uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return control;
}
void write_control(uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control)); }
#else
constexpr uint64_t kStandard = FE_TONEAREST;
constexpr uint64_t kFlushBits = 0;

uint64_t read_control() { return static_cast<uint64_t>(std::fegetround()); }
void write_control(uint64_t control) { std::fesetround(static_cast<int>(control)); }
#endif

// Writing the register stalls the core, and nearly always would change nothing.
void switch_to(uint64_t control) {
  if (read_control() != control) write_control(control);
}

}  // namespace

FloatMode FloatMode::current() { return FloatMode(read_control()); }
FloatMode FloatMode::standard() { return FloatMode(kStandard); }
FloatMode FloatMode::flushing_denormals() const { return FloatMode(control_ | kFlushBits); }

ScopedFloatMode::ScopedFloatMode(FloatMode mode) { switch_to(mode.control_); }
ScopedFloatMode::~ScopedFloatMode() { switch_to(outer_.control_); }

}  // namespace inlay
