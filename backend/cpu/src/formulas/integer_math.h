#pragma once

// What each mode of a formula does to integers. They wrap, and never trap.

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "inlay/opr/formula.h"

namespace inlay::cpu {

/// Whether a remainder that has the dividend's sign differs from the one that has the divisor's.
template <class T>
bool has_other_sign(T remainder, T divisor) {
  return remainder != 0 && (remainder > 0) != (divisor > 0);
}

template <class T>
[[gnu::always_inline]] inline uint64_t divide(opr::Mode mode, T a, T b) {
  using enum opr::Elemwise::Mode;
  const bool wants_quotient = mode == TRUE_DIV || mode == FLOOR_DIV;
  if (b == 0) return 0;
  // The lowest integer over -1 would trap.
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return wants_quotient ? -static_cast<uint64_t>(a) : 0;
  const bool steps_down = (mode == FLOOR_DIV || mode == MOD) && has_other_sign<T>(a % b, b);
  return static_cast<uint64_t>(wants_quotient ? a / b - (steps_down ? 1 : 0) : a % b + (steps_down ? b : 0));
}

inline uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

/// The result's low bits are those of any narrower type. Inlining leaves just one case where `mode` is
/// constant.
template <class T>
[[gnu::always_inline]] inline uint64_t apply_wrapping(opr::Mode mode, T a, T b, bool is_bool) {
  using enum opr::Elemwise::Mode;
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool is_negative = std::cmp_less(a, 0);
  switch (mode) {
    case ABS: return is_negative ? -x : x;
    case NEGATE: return -x;
    case SIGN: return is_negative ? ~uint64_t{0} : std::min<uint64_t>(x, 1);
    case RELU: return is_negative ? 0 : x;
    case NOT: return is_bool ? x ^ 1 : ~x;
    case ADD: return x + y;
    case SUB: return x - y;
    case MUL: return x * y;
    // A negative power is a fraction, which rounds to 0, unless the base is 1 or -1.
    case POW: return std::cmp_less(b, 0) && x != 1 && -x != 1 ? 0 : power(x, y);
    case MAX: return a < b ? y : x;
    case MIN: return b < a ? y : x;
    case AND: return x & y;
    case OR: return x | y;
    case XOR: return x ^ y;
    case SHL: return y < 64 ? x << y : 0;
    case SHR: return y < 64 ? static_cast<uint64_t>(Wide{a} >> y) : is_negative ? ~uint64_t{0} : 0;
    default: return divide(mode, a, b);
  }
}

}  // namespace inlay::cpu
