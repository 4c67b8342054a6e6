// Dot products of four bytes in each 32-bit lane, which Highway 1.0 lacks. Every form is exact, and has:
//
//   kPasses                     in how many steps it takes a word
//   weights(words, pass)        int8 weights, as that step wants them
//   inputs(word, pass)          likewise for one word of prepared inputs, in all lanes
//   add(sums, inputs, weights)
//   add_small(sums, codes, inputs), total(sums)
//                               the same for codes below 16 and int8 inputs, at most 8 times in a row
//
// Like all of Highway's per-target headers, this one is read once for each target.

#if defined(INLAY_CPU_DOTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_CPU_DOTS_INL_H_
#undef INLAY_CPU_DOTS_INL_H_
#else
#define INLAY_CPU_DOTS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstring>

#include "formulas/vector_math-inl.h"
#include "gathered/blocks.h"

#if HWY_TARGET == HWY_NEON
#include <sys/auxv.h>
#endif

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE::vec {

using Words = hn::Vec<IntegerTag>;

HWY_INLINE Words splat_word(const std::byte* word) {
  int32_t bits = 0;
  std::memcpy(&bits, word, sizeof(bits));
  return hn::Set(IntegerTag(), bits);
}

/// A byte at a time.
struct PortableDot {
  static constexpr int kPasses = 4;
  static constexpr int64_t kUnitBytes = gathered::kDepthUnit;
  static constexpr int32_t kInputShift = 0;

  static HWY_INLINE Words weights(Words words, int pass) {
    return hn::ShiftRight<24>(hn::ShiftLeftSame(words, 24 - 8 * pass));
  }
  static HWY_INLINE Words inputs(const std::byte* word, int pass) {
    return hn::Set(IntegerTag(), std::to_integer<int32_t>(word[pass]));
  }
  static HWY_INLINE Words add(Words sums, Words inputs, Words weights) { return sums + inputs * weights; }

  static HWY_INLINE Words add_small(Words sums, Words codes, Words inputs) {
    for (int pass = 0; pass < kPasses; ++pass) sums = add(sums, weights(codes, pass), weights(inputs, pass));
    return sums;
  }
  static HWY_INLINE Words total(Words sums) { return sums; }
};

/// What the forms share that take a word in one instruction.
template <class Self>
struct OneInstruction {
  static constexpr int kPasses = 1;
  static constexpr int64_t kUnitBytes = gathered::kDepthUnit;

  static HWY_INLINE Words weights(Words words, int /*pass*/) { return words; }
  static HWY_INLINE Words inputs(const std::byte* word, int /*pass*/) { return splat_word(word); }
  static HWY_INLINE Words add_small(Words sums, Words codes, Words inputs) {
    return Self::add(sums, codes, inputs);
  }
  static HWY_INLINE Words total(Words sums) { return sums; }
};

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2

// Assembly keeps the sums in their registers, which g++ 12 does not, and needs no further compiler target.
#if HWY_TARGET == HWY_AVX3
#define INLAY_VECTOR "v"
#define INLAY_VNNI "vpdpbusd"
#define INLAY_VNNI_FEATURE "avx512vnni"
#else
#define INLAY_VECTOR "x"
#define INLAY_VNNI "%{vex%} vpdpbusd"
#define INLAY_VNNI_FEATURE "avxvnni"
#endif

inline bool has_native_dot() { return __builtin_cpu_supports(INLAY_VNNI_FEATURE); }

struct NativeDot : OneInstruction<NativeDot> {
  static constexpr int32_t kInputShift = 0;

  static HWY_INLINE Words add(Words sums, Words inputs, Words weights) {
    asm volatile(INLAY_VNNI " %2, %1, %0"
                 : "+" INLAY_VECTOR(sums.raw)
                 : INLAY_VECTOR(inputs.raw), INLAY_VECTOR(weights.raw));
    return sums;
  }
};

/// In pairs of 16 bits, since `vpmaddubsw` saturates on whole bytes. A unit of the inputs is prepared as its
/// even bytes and then its odd ones, each in 16 bits.
struct BaselineDot {
  static constexpr int kPasses = 2;
  static constexpr int64_t kUnitBytes = 2 * gathered::kDepthUnit;
  static constexpr int32_t kInputShift = 0;

  static HWY_INLINE Words weights(Words words, int pass) {
    const auto pairs = hn::BitCast(hn::Repartition<int16_t, IntegerTag>(), words);
    return hn::BitCast(IntegerTag(), hn::ShiftRight<8>(pass == 0 ? hn::ShiftLeft<8>(pairs) : pairs));
  }
  static HWY_INLINE Words inputs(const std::byte* word, int pass) {
    return splat_word(word + pass * gathered::kDepthUnit);
  }
  static HWY_INLINE Words add(Words sums, Words inputs, Words weights) {
    Words products;
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+" INLAY_VECTOR(sums.raw), "=&" INLAY_VECTOR(products.raw)
                 : INLAY_VECTOR(inputs.raw), INLAY_VECTOR(weights.raw));
    return sums;
  }

  /// 16 products of at most 15 * 128 fit 16 bits.
  static HWY_INLINE Words add_small(Words sums, Words codes, Words inputs) {
    Words products;
    asm volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                 : "+" INLAY_VECTOR(sums.raw), "=&" INLAY_VECTOR(products.raw)
                 : INLAY_VECTOR(codes.raw), INLAY_VECTOR(inputs.raw));
    return sums;
  }
  static HWY_INLINE Words total(Words sums) {
    const Words ones = hn::Set(IntegerTag(), 0x0001'0001);
    asm("vpmaddwd %1, %0, %0" : "+" INLAY_VECTOR(sums.raw) : INLAY_VECTOR(ones.raw));
    return sums;
  }
};

#undef INLAY_VECTOR
#undef INLAY_VNNI
#undef INLAY_VNNI_FEATURE

#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64

inline bool has_native_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

/// Both sides are signed, so the inputs are prepared as int8.
struct NativeDot : OneInstruction<NativeDot> {
  static constexpr int32_t kInputShift = 128;

  static HWY_INLINE Words add(Words sums, Words inputs, Words weights) {
    asm volatile(".arch armv8.2-a+dotprod+crypto\n\tsdot %0.4s, %1.16b, %2.16b"
                 : "+w"(sums.raw)
                 : "w"(inputs.raw), "w"(weights.raw));
    return sums;
  }
};

using BaselineDot = PortableDot;

#else

inline bool has_native_dot() { return false; }

using NativeDot = PortableDot;
using BaselineDot = PortableDot;

#endif

}  // namespace inlay::cpu::HWY_NAMESPACE::vec
HWY_AFTER_NAMESPACE();

#endif
