// Elements of the narrower dtypes as float32 vectors, of any width. Like all of Highway's per-target headers,
// this one is read once for each target.

#if defined(INLAY_CPU_ELEMENTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_CPU_ELEMENTS_INL_H_
#undef INLAY_CPU_ELEMENTS_INL_H_
#else
#define INLAY_CPU_ELEMENTS_INL_H_
#endif

#include <hwy/highway.h>

#include <array>

#include "formulas/vector_math-inl.h"
#include "indexing/plane.h"
#include "inlay/core/elements.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE::vec {

/// Elsewhere Highway emulates the conversions, without infinities and without rounding.
inline constexpr bool kConvertsHalves = (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || HWY_TARGET == HWY_NEON;

/// Calls `body(tag, first element)` for vectors that cover [0, count): whole ones, and then narrower ones.
template <class Body>
HWY_INLINE void for_vectors(int64_t count, const Body& body) {
  constexpr int64_t kFewLanes = 4;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(Tag(), i);
  if (i == count) return;
  if constexpr (kLanes > kFewLanes) {
    for (; i + kFewLanes <= count; i += kFewLanes) body(hn::CappedTag<float, kFewLanes>(), i);
  }
  for (; i < count; ++i) body(hn::CappedTag<float, 1>(), i);
}

template <class D, class T>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> load_integers(D /*tag*/, const T* from) {
  if constexpr (std::is_same_v<T, int32_t>) {
    return hn::LoadU(hn::RebindToSigned<D>(), from);
  } else {
    return hn::PromoteTo(hn::RebindToSigned<D>(), hn::LoadU(hn::Rebind<T, D>(), from));
  }
}

/// Saturates.
template <class D, class T>
HWY_INLINE void store_integers(D /*tag*/, hn::Vec<hn::RebindToSigned<D>> values, T* to) {
  if constexpr (std::is_same_v<T, int32_t>) {
    hn::StoreU(values, hn::RebindToSigned<D>(), to);
  } else {
    hn::StoreU(hn::DemoteTo(hn::Rebind<T, D>(), values), hn::Rebind<T, D>(), to);
  }
}

// The exponents of float32 and float16 have biases that differ by this, at its place in a float32.
inline constexpr int32_t kHalfRebias = (127 - 15) << 23;
inline constexpr float kLeastNormalHalf = 0x1p-14F;

template <class D, class Bits>
HWY_INLINE hn::Vec<D> float_of_half_bits(D tag, Bits bits) {
  const hn::RebindToSigned<D> integers;
  const Bits magnitude = hn::And(bits, hn::Set(integers, 0x7fff));
  const Bits rebias = hn::IfThenElse(magnitude > hn::Set(integers, 0x7bff),
                                     hn::Set(integers, 2 * kHalfRebias), hn::Set(integers, kHalfRebias));
  const auto normal = hn::BitCast(tag, hn::ShiftLeft<13>(magnitude) + rebias);
  const auto denormal = hn::ConvertTo(tag, magnitude) * hn::Set(tag, 0x1p-24F);
  return hn::Or(hn::IfThenElse(denormal < hn::Set(tag, kLeastNormalHalf), denormal, normal),
                hn::BitCast(tag, hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
}

/// Drops the `kCount` low bits, and rounds to the nearest even. The highest bit is 0.
template <int kCount, class Bits>
HWY_INLINE Bits round_off(Bits bits) {
  const hn::DFromV<Bits> tag;
  const Bits odd = hn::And(hn::ShiftRight<kCount>(bits), hn::Set(tag, 1));
  return hn::ShiftRight<kCount>(bits + odd + hn::Set(tag, (1 << (kCount - 1)) - 1));
}

/// The bits of a float16 or a bfloat16.
template <class T, class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> narrow_bits(D tag, hn::Vec<D> values) {
  const hn::RebindToSigned<D> integers;
  const auto is_nan = hn::RebindMask(integers, hn::IsNaN(values));
  const auto sign = hn::And(hn::ShiftRight<16>(hn::BitCast(integers, values)), hn::Set(integers, 0x8000));
  const auto magnitude = hn::IfThenZeroElse(hn::IsNaN(values), hn::Abs(values));
  const auto bits = hn::BitCast(integers, magnitude);
  if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::Or(sign, hn::IfThenElse(is_nan, hn::Set(integers, 0x7fc0), round_off<16>(bits)));
  } else {
    const auto normal =
        hn::Min(round_off<13>(bits - hn::Set(integers, kHalfRebias)), hn::Set(integers, 0x7c00));
    // Beside 0.5, the last place of a float32 is that of a denormal float16.
    const auto one_half = hn::Set(tag, 0.5F);
    const auto denormal = hn::BitCast(integers, magnitude + one_half) - hn::BitCast(integers, one_half);
    const auto is_denormal = hn::RebindMask(integers, magnitude < hn::Set(tag, kLeastNormalHalf));
    return hn::Or(sign, hn::IfThenElse(is_nan, hn::Set(integers, 0x7e00),
                                       hn::IfThenElse(is_denormal, denormal, normal)));
  }
}

/// `T` is float, Half, BFloat16, bool, int8_t, uint8_t or int32_t.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_floats(D tag, const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(tag, from);
  } else if constexpr (std::is_same_v<T, bool>) {
    return hn::Min(load_floats(tag, reinterpret_cast<const uint8_t*>(from)), hn::Set(tag, 1));
  } else if constexpr (std::is_integral_v<T>) {
    return hn::ConvertTo(tag, load_integers(tag, from));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::BitCast(tag, hn::ShiftLeft<16>(load_integers(tag, reinterpret_cast<const uint16_t*>(from))));
  } else if constexpr (kConvertsHalves) {
    return hn::PromoteTo(
        tag, hn::LoadU(hn::Rebind<hwy::float16_t, D>(), reinterpret_cast<const hwy::float16_t*>(from)));
  } else {
    return float_of_half_bits(tag, load_integers(tag, reinterpret_cast<const uint16_t*>(from)));
  }
}

/// As `store_real`, for the same types but bool.
template <class D, class T>
HWY_INLINE void store_floats(D tag, hn::Vec<D> values, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(values, tag, to);
  } else if constexpr (std::is_integral_v<T>) {
    const auto numbers = hn::IfThenZeroElse(hn::IsNaN(values), values);
    store_integers(tag, hn::ConvertTo(hn::RebindToSigned<D>(), numbers), to);
  } else if constexpr (std::is_same_v<T, Half> && kConvertsHalves) {
    const hn::Rebind<hwy::float16_t, D> halves;
    hn::StoreU(hn::DemoteTo(halves, values), halves, reinterpret_cast<hwy::float16_t*>(to));
  } else {
    store_integers(tag, narrow_bits<T>(tag, values), reinterpret_cast<uint16_t*>(to));
  }
}

/// `round(x) + zero`, with ties to even, and limited to some range that holds int8 and uint8. NaN gives the
/// lowest value. `zero` is a whole number within one of those.
template <class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> round_to_code(D tag, hn::Vec<D> x, hn::Vec<D> zero) {
  const hn::RebindToSigned<D> integers;
  const auto lowest = hn::Set(tag, -1024);
  constexpr bool kMaxDropsNan = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3;
  x = hn::Min(kMaxDropsNan ? hn::Max(x, lowest) : hn::IfThenElse(x > lowest, x, lowest), hn::Set(tag, 1024));
  // Around this number a float32 has no fraction, and its bits count whole numbers.
  const auto large = hn::Set(tag, 0x1.8p23F);
  return hn::BitCast(integers, x + large) - hn::BitCast(integers, large - zero);
}

/// For whole numbers within int32, which need none of the care that Highway's conversion takes.
template <class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> whole_to_integers(D /*tag*/, hn::Vec<D> x) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (sizeof(x) == 64) return {_mm512_cvttps_epi32(x.raw)};
#elif HWY_TARGET == HWY_AVX2
  if constexpr (sizeof(x) == 32) return {_mm256_cvttps_epi32(x.raw)};
#endif
  return hn::ConvertTo(hn::RebindToSigned<D>(), x);
}

/// Writes the codes that `round_to_code` and `store_integers` make from `value_at(tag, row, column)`. It goes
/// down the rows first, since those of a tile are short.
template <class Code, class ValueAt>
HWY_INLINE void store_codes(const Plane codes, int64_t rows, int64_t columns, float zero,
                            const ValueAt& value_at) {
  int64_t done = 0;
  // On x86 it takes half the instructions to narrow several vectors together.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  const hn::Repartition<int16_t, Tag> pairs;
  const hn::Repartition<Code, Tag> bytes;
  const auto two_vectors = [&](int64_t row, int64_t i) HWY_ATTR {
    // NaN and numbers that are too low become the lowest integer.
    const auto first = at_most(value_at(Tag(), row, i), splat(1024)).raw;
    const auto second = at_most(value_at(Tag(), row, i + kLanes), splat(1024)).raw;
#if HWY_TARGET == HWY_AVX3
    const hn::Vec<decltype(pairs)> both{
        _mm512_packs_epi32(_mm512_cvtps_epi32(first), _mm512_cvtps_epi32(second))};
#else
    const hn::Vec<decltype(pairs)> both{
        _mm256_packs_epi32(_mm256_cvtps_epi32(first), _mm256_cvtps_epi32(second))};
#endif
    return hn::SaturatedAdd(both, hn::Set(pairs, static_cast<int16_t>(zero))).raw;
  };
  // Packing works within blocks of 128 bits.
  static constexpr auto kOrder = [] {
    std::array<int32_t, kLanes> order{};
    for (int i = 0; i < kLanes; ++i) order[i] = i % (kLanes / 4) * 4 + i / (kLanes / 4);
    return order;
  }();
  const auto indices = hn::SetTableIndices(IntegerTag(), kOrder.data());
  const auto join = [&](auto low, auto high) HWY_ATTR {
#if HWY_TARGET == HWY_AVX3
    const auto packed =
        std::is_signed_v<Code> ? _mm512_packs_epi16(low, high) : _mm512_packus_epi16(low, high);
#else
    const auto packed =
        std::is_signed_v<Code> ? _mm256_packs_epi16(low, high) : _mm256_packus_epi16(low, high);
#endif
    return hn::BitCast(bytes, hn::TableLookupLanes(hn::Vec<IntegerTag>{packed}, indices));
  };
  for (; done + 4 * kLanes <= columns; done += 4 * kLanes) {
    for (int64_t row = 0; row < rows; ++row)
      hn::StoreU(join(two_vectors(row, done), two_vectors(row, done + 2 * kLanes)), bytes,
                 codes.row<Code>(row) + done);
  }
  if (done + 2 * kLanes <= columns) {
    const hn::Half<decltype(bytes)> half;
    for (int64_t row = 0; row < rows; ++row) {
      const auto both = two_vectors(row, done);
      hn::StoreU(hn::LowerHalf(half, join(both, both)), half, codes.row<Code>(row) + done);
    }
    done += 2 * kLanes;
  }
#endif
  for_vectors(columns - done, [&](auto tag, int64_t i) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row)
      store_integers(tag, round_to_code(tag, value_at(tag, row, done + i), hn::Set(tag, zero)),
                     codes.row<Code>(row) + done + i);
  });
}

}  // namespace inlay::cpu::HWY_NAMESPACE::vec
HWY_AFTER_NAMESPACE();

#endif
