#include "resize/interpolation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "resize/interpolation.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
void interpolate_elements(T* totals, const T* inputs, const TapTable<T>& table) {
  const hn::ScalableTag<T> tag;
  const hn::RebindToSigned<decltype(tag)> indices;
  const int64_t stride = table.stride;
  const int64_t entries = table.taps * stride;
  for (int64_t i = 0; i < stride; i += hn::MaxLanes(tag)) {
    auto total = table.earlier_taps > 0 ? hn::LoadU(tag, totals + i) : hn::Zero(tag);
    for (int64_t entry = i; entry < entries; entry += stride) {
      const auto values = hn::GatherIndex(tag, inputs, hn::LoadU(indices, table.sources + entry));
      total = hn::MulAdd(values, hn::LoadU(tag, table.weights + entry), total);
    }
    hn::StoreU(total, tag, totals + i);
  }
}

template <class T>
void interpolate(T* totals, const T* inputs, const TapTable<T>& table, int64_t width) {
  if (width == 1) return interpolate_elements(totals, inputs, table);
  const hn::ScalableTag<T> tag;
  const int64_t stride = table.stride;
  const int64_t entries = table.taps * stride;
  for (int64_t position = 0; position < table.positions.size(); ++position, totals += width) {
    for (int64_t i = 0; i < width; i += hn::MaxLanes(tag)) {
      auto total = table.earlier_taps > 0 ? hn::LoadU(tag, totals + i) : hn::Zero(tag);
      for (int64_t entry = position; entry < entries; entry += stride) {
        const auto values = hn::LoadU(tag, inputs + table.sources[entry] * width + i);
        total = hn::MulAdd(values, hn::Set(tag, table.weights[entry]), total);
      }
      hn::StoreU(total, tag, totals + i);
    }
  }
}

}  // namespace

Interpolate<float> float_interpolation_for_target() { return interpolate<float>; }
Interpolate<double> double_interpolation_for_target() { return interpolate<double>; }

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(float_interpolation_for_target);
HWY_EXPORT(double_interpolation_for_target);

template <>
Interpolate<float> find_interpolation() {
  return HWY_DYNAMIC_DISPATCH(float_interpolation_for_target)();
}

template <>
Interpolate<double> find_interpolation() {
  return HWY_DYNAMIC_DISPATCH(double_interpolation_for_target)();
}

}  // namespace inlay::cpu
#endif
