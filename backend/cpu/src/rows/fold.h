#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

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

/// Adds `values` to `totals`, and writes the new totals to `results`, which may be `values`.
void add_to_running_sums(double* totals, const float* values, float* results, int64_t count);

}  // namespace inlay::cpu
