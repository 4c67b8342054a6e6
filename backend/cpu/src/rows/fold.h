#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "inlay/core/dtype.h"

namespace inlay::cpu {

/// The ways in which reductions and scatters join two values.
enum class Fold : uint8_t { kSum, kProduct, kMax, kMin };

template <class T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

/// Unlike `||` it has no branch, so that a loop around it can be vectorised.
inline bool either(bool a, bool b) { return (static_cast<int>(a) | static_cast<int>(b)) != 0; }

/// Whether `a` is the greater. NaN beats every number.
template <class T>
bool beats(T a, T b) {
  return !either(a <= b, is_nan(b));
}

/// `totals[i]` joined with `values[i]`, for 64-bit types. Integers wrap, and NaN wins in kMax and kMin.
template <class T>
void fold_into(T* totals, const T* values, int64_t count, Fold fold);
template <>
void fold_into(double* totals, const double* values, int64_t count, Fold fold);

/// Joins `count` elements into as many others, in order. Steps are in bytes, and the target's may be 0.
void fold_run(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
              int64_t count, DType dtype, Fold fold);

}  // namespace inlay::cpu
