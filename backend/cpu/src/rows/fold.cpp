#include "rows/fold.h"

namespace inlay::cpu {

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
    case Fold::kMax: return each([](T a, T b) { return either(b > a, is_nan(b)) ? b : a; });
    case Fold::kMin: return each([](T a, T b) { return either(b < a, is_nan(b)) ? b : a; });
  }
}

void add_to_running_sums(double* totals, const float* values, float* results, int64_t count) {
  for (int64_t i = 0; i < count; ++i) results[i] = static_cast<float>(totals[i] += values[i]);
}

template void fold_into(double*, const double*, int64_t, Fold);
template void fold_into(int64_t*, const int64_t*, int64_t, Fold);
template void fold_into(uint64_t*, const uint64_t*, int64_t, Fold);

}  // namespace inlay::cpu
