#include "fma_peak.h"

#include <algorithm>
#include <chrono>

// Vectors of unknown width cannot be held in an array.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fma_peak.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlay::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Returns the operations done. `value` goes in and out, so that the compiler can skip none.
double multiply_add(float& value) {
  constexpr int kChains = 12;
  constexpr int kRounds = 2'000'000;
  const hn::ScalableTag<float> tag;
  const auto factor = hn::Set(tag, value);
  hn::Vec<decltype(tag)> sums[kChains];
  for (int chain = 0; chain < kChains; ++chain) sums[chain] = hn::Set(tag, static_cast<float>(chain));
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (auto& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  for (const auto& sum : sums) value = std::min(value, hn::GetLane(sum));
  return 2.0 * kChains * kRounds * static_cast<double>(hn::Lanes(tag));
}

}  // namespace inlay::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::bench {

HWY_EXPORT(multiply_add);

double fma_peak() {
  double best = 0;
  float value = 0.5F;
  for (int trial = 0; trial < 20; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    const double operations = HWY_DYNAMIC_DISPATCH(multiply_add)(value);
    best = std::max(
        best, operations /
                  std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace inlay::bench
#endif
