#include "rows/fold.h"

#include "movement/element_runs.h"
#include "rows/row_math.h"

namespace inlay::cpu {

template <class T>
void fold_into(T* totals, const T* values, int64_t count, Fold fold) {
  using Wrapping = uint64_t;
  const auto each = [&](const auto& join) {
    for (int64_t i = 0; i < count; ++i) totals[i] = static_cast<T>(join(totals[i], values[i]));
  };
  switch (fold) {
    case Fold::kSum:
      return each([](T a, T b) { return static_cast<Wrapping>(a) + static_cast<Wrapping>(b); });
    case Fold::kProduct:
      return each([](T a, T b) { return static_cast<Wrapping>(a) * static_cast<Wrapping>(b); });
    case Fold::kMax: return each([](T a, T b) { return std::max(a, b); });
    case Fold::kMin: return each([](T a, T b) { return std::min(a, b); });
  }
}

void fold_run(std::byte* target, ptrdiff_t target_step, const std::byte* source, ptrdiff_t source_step,
              int64_t count, DType dtype, Fold fold) {
  if (fold == Fold::kSum && dtype == dtype::Float32()) {
    auto* const totals = reinterpret_cast<float*>(target);
    const auto* const values = reinterpret_cast<const float*>(source);
    if (target_step == kFloatBytes && source_step == kFloatBytes) return add_floats(totals, values, count);
    for (int64_t i = 0; i < count; ++i)
      totals[i * (target_step / kFloatBytes)] += values[i * (source_step / kFloatBytes)];
    return;
  }
  visit_widest(dtype, [&]<class T>() {
    constexpr int64_t kTile = 128;
    const int64_t tile = target_step == 0 ? 1 : kTile;
    T totals[kTile];
    T values[kTile];
    for (int64_t start = 0; start < count; start += tile) {
      const int64_t some = std::min(tile, count - start);
      load_run(totals, target + start * target_step, target_step, some, dtype);
      load_run(values, source + start * source_step, source_step, some, dtype);
      fold_into(totals, values, some, fold);
      store_run(target + start * target_step, target_step, totals, some, dtype);
    }
  });
}

template void fold_into(int64_t*, const int64_t*, int64_t, Fold);
template void fold_into(uint64_t*, const uint64_t*, int64_t, Fold);

}  // namespace inlay::cpu
