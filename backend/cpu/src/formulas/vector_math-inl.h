// Functions of float32 vectors, right to a few units in the last place, NaN and infinities included. Only
// far out in GELU's negative tail is the error small in absolute terms alone.
// Like all of Highway's per-target headers, this one is read once for each target.

#if defined(INLAY_CPU_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INLAY_CPU_VECTOR_MATH_INL_H_
#undef INLAY_CPU_VECTOR_MATH_INL_H_
#else
#define INLAY_CPU_VECTOR_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <cmath>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE::vec {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using IntegerTag = hn::RebindToSigned<Tag>;
using Floats = hn::Vec<Tag>;

inline constexpr ptrdiff_t kLanes = hn::MaxLanes(Tag());
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Floats splat(float value) { return hn::Set(Tag(), value); }

/// `bound` where `x` is beyond it, and otherwise `x`, be it NaN. That is just what x86's instructions do.
template <class V>
HWY_INLINE V at_least(V x, V bound) {
  constexpr bool kIsOneInstruction = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3;
  return kIsOneInstruction ? hn::Max(bound, x) : hn::IfThenElse(x < bound, bound, x);
}
template <class V>
HWY_INLINE V at_most(V x, V bound) {
  constexpr bool kIsOneInstruction = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3;
  return kIsOneInstruction ? hn::Min(bound, x) : hn::IfThenElse(x > bound, bound, x);
}

/// NaN if either is.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(b == b, at_least(a, b), b);  // NOLINT(misc-redundant-expression)
}
template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(b == b, at_most(a, b), b);  // NOLINT(misc-redundant-expression)
}

/// The coefficients begin with that of the highest power.
template <class... Lower>
HWY_INLINE Floats polynomial(Floats x, float highest, Lower... lower) {
  Floats sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(lower))), ...);
  return sum;
}

// ln 2 in two parts, the first so short that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;

/// A minimax fit for |x| <= ln(2) / 2. Its two halves do not wait for each other.
HWY_INLINE Floats expm1_near_zero(Floats x) {
  const Floats square = x * x;
  const Floats high = hn::MulAdd(square, splat(0.00139464787F), polynomial(x, 0.00836660154F, 0.0416662805F));
  return hn::MulAdd(square, hn::MulAdd(square, high, polynomial(x, 0.166665435F, 0.5F)), x);
}

/// The power of 2 whose biased exponent is in these low bits.
HWY_INLINE Floats power_in(Floats bits) {
  return hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(IntegerTag(), bits)));
}

/// exp(x) * 2^shift, where that lies in [2^-126, 2^127]. It is 0 at 2^-127.
HWY_INLINE Floats scaled_exp(Floats x, Floats shift) {
  // The sum's last bit is worth 1, so its low bits are the rounded quotient as a float's biased exponent.
  const Floats addend = shift + splat(0x1.8p23F + 127);
  const Floats sum = hn::MulAdd(x, splat(1.44269504F), addend);
  const Floats whole = sum - addend;
  const Floats rest = hn::NegMulAdd(whole, splat(kLn2Low), hn::NegMulAdd(whole, splat(kLn2High), x));
  const Floats power = power_in(sum);
  return hn::MulAdd(expm1_near_zero(rest), power, power);
}

/// 2^(x * factor), where that lies in [2^-126, 2^127]. It is 0 at 2^-127.
HWY_INLINE Floats exp2_of_product(Floats x, float factor) {
  const Floats addend = splat(0x1.8p23F + 127);
  const Floats sum = hn::MulAdd(x, splat(factor), addend);
  const Floats rest = hn::MulAdd(x, splat(factor), addend - sum);
  return polynomial(rest, 0.00132647564F, 0.00967152324F, 0.0555073395F, 0.240222424F, 0.693147004F, 1.F) *
         power_in(sum);
}

/// exp(x) for x <= 0 as a weight beside one of 1. It is quickest, as the smallest values need not be precise.
HWY_INLINE Floats softmax_weight(Floats x) { return exp2_of_product(at_least(x, splat(-88)), 1.44269504F); }

// The last product reaches the denormal numbers and infinity. Far below them it is 0 by a factor of 0, since
// underflow is slow on some CPUs and masked attention scores are full of such zeros.

/// Quicker than `exp`, for x <= 0.
HWY_INLINE Floats exp_of_negative(Floats x) {
  return scaled_exp(at_least(x, splat(-110)), splat(32)) * splat(0x1p-32F);
}

HWY_INLINE Floats exp(Floats x) {
  const auto is_negative = x < splat(0);
  const Floats scaled = scaled_exp(at_most(at_least(x, splat(-110)), splat(89)),
                                   hn::IfThenElse(is_negative, splat(32), splat(-32)));
  return scaled * hn::IfThenElse(is_negative, splat(0x1p-32F), splat(0x1p32F));
}

HWY_INLINE Floats exp_of_minus_size(Floats x) { return exp_of_negative(hn::Or(x, hn::SignBit(Tag()))); }

HWY_INLINE Floats expm1(Floats x) {
  return hn::IfThenElse(hn::Abs(x) < splat(0.3466F), expm1_near_zero(x), exp(x) - splat(1));
}

HWY_INLINE Floats log(Floats x) {
  const auto is_denormal = x < splat(std::numeric_limits<float>::min());
  const auto bits = hn::BitCast(IntegerTag(), hn::IfThenElse(is_denormal, x * splat(0x1p23F), x));
  // x = 2^exponent * m with m in [sqrt(1/2), sqrt(2)), and log(m) = 2 atanh((m - 1) / (m + 1)).
  const auto exponent = hn::ShiftRight<23>(bits - hn::BitCast(IntegerTag(), splat(0.70710678F)));
  const Floats m = hn::BitCast(Tag(), bits - hn::ShiftLeft<23>(exponent));
  const Floats whole = hn::ConvertTo(Tag(), exponent) - hn::IfThenElseZero(is_denormal, splat(23));
  const Floats s = (m - splat(1)) / (m + splat(1));
  const Floats log_m = hn::MulAdd(s * s * s, polynomial(s * s, 2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3), s + s);
  const Floats result = hn::MulAdd(whole, splat(kLn2High), hn::MulAdd(whole, splat(kLn2Low), log_m));
  const Floats outside = hn::IfThenElse(x == splat(0), splat(-kInfinity), hn::NaN(Tag()));
  return hn::IfThenElse(x > splat(0), hn::IfThenElse(x == splat(kInfinity), x, result), outside);
}

HWY_INLINE Floats log1p(Floats x) {
  const Floats sum = x + splat(1);
  // The quotient makes up for what the sum lost in rounding.
  const Floats result = log(sum) * (x / (sum - splat(1)));
  return hn::IfThenElse(hn::Or(sum == splat(1), sum == splat(kInfinity)), x, result);
}

HWY_INLINE Floats softplus(Floats x) { return at_least(x, splat(0)) + log1p(exp_of_minus_size(x)); }

// Below this the sigmoid is 0.
inline constexpr float kLeastLogit = -110;

/// s / (s + s exp(-x)) for x >= kLeastLogit, where s = 2^-32 keeps the divisor finite. The steps are those of
/// `scaled_exp`, with a shorter fit.
HWY_INLINE Floats bounded_sigmoid(Floats x) {
  x = at_most(x, splat(20));
  const Floats addend = splat(0x1.8p23F + 127 - 32);
  const Floats sum = hn::MulAdd(x, splat(-1.44269504F), addend);
  const Floats whole = sum - addend;
  const Floats rest = hn::MulAdd(whole, splat(kLn2Low), hn::MulAdd(whole, splat(kLn2High), x));
  const Floats fit =
      polynomial(rest, -0.00829033297F, 0.0418979752F, -0.166676368F, 0.499991502F, -0.999999745F, 1.F);
  return splat(0x1p-32F) / hn::MulAdd(fit, power_in(sum), splat(0x1p-32F));
}

HWY_INLINE Floats sigmoid(Floats x) { return bounded_sigmoid(at_least(x, splat(kLeastLogit))); }

HWY_INLINE Floats tanh(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats fit =
      polynomial(x * x, -0.00590586057F, 0.0208053775F, -0.0537866801F, 0.133319587F, -0.333332986F);
  const Floats near_zero = hn::MulAdd(x * x * size, fit, size);
  const Floats small = exp_of_minus_size(x + x);
  const Floats elsewhere = (splat(1) - small) / (splat(1) + small);
  return hn::CopySignToAbs(hn::IfThenElse(size < splat(0.6F), near_zero, elsewhere), x);
}

/// sin(size - quarters * pi / 2), negated where `negates` is odd. The difference must be in [-pi / 2, pi /
/// 2].
HWY_INLINE Floats reduced_sine(Floats size, Floats quarters, hn::Vec<IntegerTag> negates) {
  // pi / 2 in parts, so that no step rounds away what the remainder needs. The first three are short, which
  // makes their products with a small `quarters` exact. A fused multiply-add keeps that for larger ones.
  for (const float part : {0x1.92p+0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F, 0x1.898cc6p-64F})
    size = hn::NegMulAdd(quarters, splat(part), size);
  const Floats square = size * size;
  const Floats series =
      polynomial(square, 1.F / 6227020800.F, -1.F / 39916800, 1.F / 362880, -1.F / 5040, 1.F / 120, -1.F / 6);
  return hn::Xor(hn::MulAdd(size * square, series, size), hn::BitCast(Tag(), hn::ShiftLeft<31>(negates)));
}

/// `result`, but with the scalar function's in each lane where `x` is too large for `reduced_sine`.
HWY_INLINE Floats with_far_lanes(Floats result, Floats x, float (*function)(float)) {
  constexpr float kMostReduced = HWY_NATIVE_FMA ? 1e6F : 6000;
  if (hn::AllTrue(Tag(), hn::Abs(x) <= splat(kMostReduced))) return result;
  HWY_ALIGN float arguments[kLanes];
  HWY_ALIGN float results[kLanes];
  hn::Store(x, Tag(), arguments);
  hn::Store(result, Tag(), results);
  for (ptrdiff_t i = 0; i < kLanes; ++i) {
    if (!(std::abs(arguments[i]) <= kMostReduced)) results[i] = function(arguments[i]);
  }
  return hn::Load(Tag(), results);
}

// A sum with this has the other term, rounded to an integer, in its low bits.
inline constexpr float kRounder = 0x1.8p23F;

HWY_INLINE Floats sin(Floats x) {
  const Floats halves = hn::MulAdd(hn::Abs(x), splat(0.318309886F), splat(kRounder));
  const Floats of_size =
      reduced_sine(hn::Abs(x), (halves - splat(kRounder)) * splat(2), hn::BitCast(IntegerTag(), halves));
  return with_far_lanes(hn::Xor(of_size, hn::And(x, hn::SignBit(Tag()))), x, ::sinf);
}

HWY_INLINE Floats cos(Floats x) {
  const Floats halves = hn::MulAdd(hn::Abs(x), splat(0.318309886F), splat(0.5F)) + splat(kRounder);
  const Floats quarters = hn::MulAdd(halves - splat(kRounder), splat(2), splat(-1));
  return with_far_lanes(reduced_sine(hn::Abs(x), quarters, hn::BitCast(IntegerTag(), halves)), x, ::cosf);
}

/// 1 - erf(x) for x >= 0, by a minimax fit in 2 / (2 + x).
HWY_INLINE Floats erfc_of_positive(Floats x) {
  const Floats t = splat(2) / (splat(2) + x);
  const Floats fit = polynomial(t, -0.059342958F, 0.285845965F, -0.489687532F, 0.280740052F, -0.0283431206F,
                                0.203359917F, 0.242947236F, 0.282395005F, 0.282085389F);
  return t * fit * exp_of_negative(hn::Neg(x) * x);
}

HWY_INLINE Floats erf(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats fit = polynomial(x * x, -0.000676109572F, 0.00511598168F, -0.0268354341F, 0.112833932F,
                                -0.3761262F, 1.12837911F);
  return hn::CopySignToAbs(hn::IfThenElse(size < splat(0.75F), size * fit, splat(1) - erfc_of_positive(size)),
                           x);
}

/// `x` times a gate that is 0 at minus infinity, where the product's limit is 0 too.
HWY_INLINE Floats gated(Floats x, Floats gate) {
  return at_least(x, splat(std::numeric_limits<float>::lowest())) * gate;
}

HWY_INLINE Floats silu(Floats x) {
  x = at_least(x, splat(kLeastLogit));
  return x * bounded_sigmoid(x);
}

/// max(x, 0) - |x| Q(|x|), where the normal distribution's tail Q is 2 to the power of a minimax fit.
HWY_INLINE Floats gelu(Floats x) {
  const Floats size = at_most(hn::Abs(x), splat(6));
  const Floats fit =
      polynomial(size, 3.34581813e-07F, -6.89266335e-06F, 5.86270908e-05F, -0.000231247759F, -8.38271371e-05F,
                 0.00703726197F, -0.0524975546F, -0.459203392F, -1.15110612F, -1.F);
  return hn::NegMulAdd(hn::IfThenElseZero(size < splat(6), size), exp2_of_product(fit, 1),
                       at_least(x, splat(0)));
}

/// (1 + tanh(u)) / 2 is sigmoid(2 u).
HWY_INLINE Floats gelu_tanh(Floats x) {
  return gated(x, sigmoid(x * polynomial(x * x, 1.59576912F * 0.044715F, 1.59576912F)));
}

HWY_INLINE Floats hard_swish(Floats x) {
  return gated(x, at_most(at_least(x + splat(3), splat(0)), splat(6)) * splat(1.F / 6));
}

}  // namespace inlay::cpu::HWY_NAMESPACE::vec
HWY_AFTER_NAMESPACE();

#endif
