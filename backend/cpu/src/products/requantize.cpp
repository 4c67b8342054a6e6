#include "products/requantize.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/requantize.cpp"
#include <hwy/foreach_target.h>

#include "movement/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// The usual forms have their own code. `kAny` serves all.
enum class Form : uint8_t { kScaled, kScaledFloatSums, kAny };

template <class Result, Form kForm>
HWY_FLATTEN void requantize_as(const Requantization& shared) {
  // No store can alias a local copy, so the compiler need not reload its fields.
  const Requantization job = shared;
  const Bounds bounds = job.bounds.value_or(Bounds());
  const Stripper::Quantization quantization = job.quantization.value_or(Stripper::Quantization{1, 0});
  const bool has_float_sums = kForm == Form::kAny ? job.has_float_sums : kForm == Form::kScaledFloatSums;
  const auto sum_at = [&](auto tag, int64_t row, int64_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(tag)> integers;
    const auto sum = hn::LoadU(integers, job.sums.row<int32_t>(row) + i);
    return (has_float_sums ? vec::whole_to_integers(tag, hn::BitCast(tag, sum)) : sum) +
           hn::LoadU(integers, job.offsets + i);
  };
  const auto value_at = [&](auto tag, int64_t row, int64_t i) HWY_ATTR {
    auto value = hn::ConvertTo(tag, sum_at(tag, row, i)) * hn::LoadU(tag, job.scales + i) +
                 hn::LoadU(tag, job.biases + i);
    if constexpr (kForm != Form::kAny) return value;
    value = vec::at_most(vec::at_least(value, hn::Set(tag, bounds.lower)), hn::Set(tag, bounds.upper));
    return sizeof(Result) > 1 || quantization.scale == 1 ? value : value / hn::Set(tag, quantization.scale);
  };
  if constexpr (sizeof(Result) == 1) {
    vec::store_codes<Result>(job.result, job.rows, job.columns, quantization.zero, value_at);
  } else {
    for (int64_t row = 0; row < job.rows; ++row) {
      vec::for_vectors(job.columns, [&](auto tag, int64_t i) HWY_ATTR {
        if constexpr (std::is_same_v<Result, float>) {
          hn::StoreU(value_at(tag, row, i), tag, job.result.row<float>(row) + i);
        } else {
          vec::store_integers(tag, sum_at(tag, row, i), job.result.row<int32_t>(row) + i);
        }
      });
    }
  }
}

template <class Code>
void requantize_to(const Requantization& job, float divisor) {
  if (job.bounds || divisor != 1) return requantize_as<Code, Form::kAny>(job);
  job.has_float_sums ? requantize_as<Code, Form::kScaledFloatSums>(job)
                     : requantize_as<Code, Form::kScaled>(job);
}

}  // namespace

void requantize_for_target(const Requantization& job) {
  if (!job.scales) return requantize_as<int32_t, Form::kAny>(job);
  if (!job.quantization) return requantize_as<float, Form::kAny>(job);
  (job.quantization->dtype.is_unsigned() ? requantize_to<uint8_t>
                                         : requantize_to<int8_t>)(job, job.quantization->scale);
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
