#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace inlay::cpu {

/// The ways in which reductions and scatters join two values.
enum class Fold : uint8_t { kSum, kProduct, kMax, kMin };

template <class T>
bool is_nan(T value) {
  return std::is_floating_point_v<T> && std::isnan(static_cast<double>(value));
}

/// `totals[i]` joined with `values[i]`, for 64-bit types. Integers wrap, and NaN wins in kMax and kMin.
template <class T>
void fold_into(T* totals, const T* values, int64_t count, Fold fold) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto each = [&](const auto& join) {
    for (int64_t i = 0; i < count; ++i) totals[i] = static_cast<T>(join(totals[i], values[i]));
  };
  switch (fold) {
    case Fold::kSum:
      return each([](T a, T b) { return static_cast<Wrapping>(a) + static_cast<Wrapping>(b); });
    case Fold::kProduct:
      return each([](T a, T b) { return static_cast<Wrapping>(a) * static_cast<Wrapping>(b); });
    case Fold::kMax: return each([](T a, T b) { return b > a || is_nan(b) ? b : a; });
    case Fold::kMin: return each([](T a, T b) { return b < a || is_nan(b) ? b : a; });
  }
}

}  // namespace inlay::cpu
