#include "products/requantize.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/requantize.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// `kIsPlain` leaves out the bounds and the division.
template <class Result, bool kIsPlain>
void requantize_as(const Requantization& shared) {
  // No store can alias a local copy, so the compiler need not reload its fields.
  const Requantization job = shared;
  const Bounds bounds = job.bounds.value_or(Bounds());
  const Stripper::Quantization quantization = job.quantization.value_or(Stripper::Quantization{1, 0});
  for (int64_t row = 0; row < job.rows; ++row) {
    const int32_t* const sums = job.sums.row<int32_t>(row);
    Result* const results = job.result.row<Result>(row);
    vec::for_vectors(job.columns, [&](auto tag, int64_t i) HWY_ATTR {
      const hn::RebindToSigned<decltype(tag)> integers;
      auto sum = hn::LoadU(integers, sums + i);
      if (job.has_float_sums) sum = hn::ConvertTo(integers, hn::BitCast(tag, sum));
      sum = sum + hn::LoadU(integers, job.offsets + i);
      if constexpr (std::is_same_v<Result, int32_t>) {
        hn::StoreU(sum, integers, results + i);
      } else {
        auto value = hn::ConvertTo(tag, sum) * hn::LoadU(tag, job.scales + i);
        if (job.biases) value = value + hn::LoadU(tag, job.biases + i);
        if constexpr (!kIsPlain) {
          value = vec::at_most(vec::at_least(value, hn::Set(tag, bounds.lower)), hn::Set(tag, bounds.upper));
          if (quantization.scale != 1) value = value / hn::Set(tag, quantization.scale);
        }
        if constexpr (std::is_same_v<Result, float>) {
          hn::StoreU(value, tag, results + i);
        } else {
          vec::store_integers(tag, vec::round_to_code(tag, value, hn::Set(tag, quantization.zero)),
                              results + i);
        }
      }
    });
  }
}

template <class Code>
void requantize_to(const Requantization& job) {
  job.bounds || job.quantization->scale != 1 ? requantize_as<Code, false>(job)
                                             : requantize_as<Code, true>(job);
}

}  // namespace

void requantize_for_target(const Requantization& job) {
  if (!job.scales) return requantize_as<int32_t, true>(job);
  if (!job.quantization) return requantize_as<float, false>(job);
  job.quantization->dtype.is_unsigned() ? requantize_to<uint8_t>(job) : requantize_to<int8_t>(job);
}

void outer_product_for_target(const Plane& sums, std::span<const int32_t> by_row,
                              std::span<const int32_t> by_column) {
  const auto* const factors = reinterpret_cast<const uint32_t*>(by_column.data());
  for (int64_t row = 0; row < std::ssize(by_row); ++row) {
    uint32_t* const totals = sums.row<uint32_t>(row);
    const auto factor = static_cast<uint32_t>(by_row[row]);
    vec::for_vectors(std::ssize(by_column), [&](auto tag, int64_t i) HWY_ATTR {
      const hn::RebindToUnsigned<decltype(tag)> words;
      hn::StoreU(hn::LoadU(words, totals + i) + hn::LoadU(words, factors + i) * hn::Set(words, factor), words,
                 totals + i);
    });
  }
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(requantize_for_target);
HWY_EXPORT(outer_product_for_target);

void requantize(const Requantization& job) { HWY_DYNAMIC_DISPATCH(requantize_for_target)(job); }

void add_outer_product(const Plane& sums, std::span<const int32_t> by_row,
                       std::span<const int32_t> by_column) {
  HWY_DYNAMIC_DISPATCH(outer_product_for_target)(sums, by_row, by_column);
}

}  // namespace inlay::cpu
#endif
