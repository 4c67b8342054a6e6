#include <algorithm>
#include <utility>

#include "formulas/terms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formulas/float_terms.cpp"
#include <hwy/foreach_target.h>

// Must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

#include "formulas/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using vec::Floats;
using vec::kLanes;
using vec::splat;
using Truths = hn::Mask<vec::Tag>;
using ByteTag = hn::Rebind<uint8_t, vec::Tag>;

static_assert(kLanes <= kMaxLanes);

HWY_INLINE Floats load(const float* from) { return hn::LoadU(vec::Tag(), from); }
HWY_INLINE Truths load(const uint8_t* from) {
  const auto wide = hn::PromoteTo(vec::IntegerTag(), hn::LoadU(ByteTag(), from));
  return hn::RebindMask(vec::Tag(), wide > hn::Zero(vec::IntegerTag()));
}

HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, vec::Tag(), to); }
HWY_INLINE void store(Truths values, uint8_t* to) {
  const auto all_bits = hn::BitCast(vec::IntegerTag(), hn::VecFromMask(vec::Tag(), values));
  hn::StoreU(hn::DemoteTo(ByteTag(), hn::Neg(all_bits)), ByteTag(), to);
}

template <class T>
struct Row {
  const T* data;
  /// 0 where all columns have one value.
  ptrdiff_t mask;

  HWY_INLINE auto at(int64_t column) const { return load(data + (column & mask)); }
};

template <class T>
HWY_INLINE Row<T> row_of(const Plane& plane, int64_t index) {
  return {plane.row<const T>(index), plane.column_stride == 0 ? 0 : -1};
}

template <auto kFunction, class Result, class... Operands>
HWY_INLINE void map_row(int64_t columns, Result* result, Row<Operands>... rows) {
  // The last vector may overlap the one before, so in place it has to be read before that is written.
  const int64_t last = columns - kLanes;
  const auto tail = kFunction(rows.at(last)...);
  int64_t i = 0;
  // Several at a time, since one function's long chain of steps leaves most of the core idle.
  for (; i + 2 * kLanes < last; i += 3 * kLanes) {
    const auto first = kFunction(rows.at(i)...);
    const auto second = kFunction(rows.at(i + kLanes)...);
    const auto third = kFunction(rows.at(i + 2 * kLanes)...);
    store(first, result + i);
    store(second, result + i + kLanes);
    store(third, result + i + 2 * kLanes);
  }
  for (; i < last; i += kLanes) store(kFunction(rows.at(i)...), result + i);
  store(tail, result + last);
}

template <auto kFunction, class Result, class... Operands, size_t... kIndex>
void map_planes(const TermCall& call, std::index_sequence<kIndex...>) {
  const Plane planes[] = {call.operands[kIndex]...};
  const Plane result = call.result;
  for (int64_t row = 0, rows = call.rows, columns = call.columns; row < rows; ++row) {
    map_row<kFunction>(columns, result.row<Result>(row), row_of<Operands>(planes[kIndex], row)...);
  }
}

// Rows shorter than a vector are padded to one, and so go through the same instructions as all others.
void apply_to_short_rows(TermFunction function, size_t operand_count, const TermCall& call) {
  alignas(64) std::byte buffers[4][kMaxLanes * sizeof(float)] = {};
  TermCall padded{call.term, call.operand_dtype, 1, kLanes, {buffers[3], 0, 1}};
  for (int64_t row = 0; row < call.rows; ++row) {
    for (size_t i = 0; i < operand_count; ++i) {
      const Plane& operand = call.operands[i];
      padded.operands[i] = {operand.row<std::byte>(row), 0, 0};
      if (operand.column_stride == 0) continue;
      std::copy_n(padded.operands[i].data, call.columns * operand.column_stride, buffers[i]);
      padded.operands[i].data = buffers[i];
    }
    function(padded);
    std::copy_n(buffers[3], call.columns * call.result.column_stride, call.result.row<std::byte>(row));
  }
}

template <auto kFunction, class Result, class... Operands>
void map(const TermCall& call) {
  if (call.columns < kLanes)
    return apply_to_short_rows(map<kFunction, Result, Operands...>, sizeof...(Operands), call);
  map_planes<kFunction, Result, Operands...>(call, std::index_sequence_for<Operands...>());
}

template <auto kFunction>
constexpr TermFunction kUnary = map<kFunction, float, float>;
template <auto kFunction>
constexpr TermFunction kBinary = map<kFunction, float, float, float>;
template <auto kFunction>
constexpr TermFunction kComparison = map<kFunction, uint8_t, float, float>;

HWY_INLINE Floats absolute(Floats x) { return hn::Abs(x); }
HWY_INLINE Floats negate(Floats x) { return hn::Neg(x); }
HWY_INLINE Floats sign(Floats x) {
  return hn::IfThenElse(hn::Abs(x) > splat(0), hn::CopySignToAbs(splat(1), x), x);
}
HWY_INLINE Floats relu(Floats x) { return vec::at_least(x, splat(0)); }
HWY_INLINE Floats round_to_even(Floats x) { return hn::Round(x); }
HWY_INLINE Floats round_down(Floats x) { return hn::Floor(x); }
HWY_INLINE Floats round_up(Floats x) { return hn::Ceil(x); }
HWY_INLINE Floats arc_sine(Floats x) { return hn::Asin(vec::Tag(), x); }
HWY_INLINE Floats arc_cosine(Floats x) { return hn::Acos(vec::Tag(), x); }
HWY_INLINE Floats arc_tangent(Floats x) { return hn::Atan(vec::Tag(), x); }
HWY_INLINE Truths is_nan(Floats x) { return hn::IsNaN(x); }
HWY_INLINE Truths is_infinite(Floats x) { return hn::IsInf(x); }
HWY_INLINE Floats square_root(Floats x) { return hn::Sqrt(x); }
HWY_INLINE Floats add(Floats a, Floats b) { return a + b; }
HWY_INLINE Floats subtract(Floats a, Floats b) { return a - b; }
HWY_INLINE Floats multiply(Floats a, Floats b) { return a * b; }
HWY_INLINE Floats multiply_and_add(Floats a, Floats b, Floats c) { return a * b + c; }
HWY_INLINE Floats divide(Floats a, Floats b) { return a / b; }
HWY_INLINE Floats maximum(Floats a, Floats b) { return vec::maximum(a, b); }
HWY_INLINE Floats minimum(Floats a, Floats b) { return vec::minimum(a, b); }
HWY_INLINE Floats prelu(Floats x, Floats slope) { return hn::IfThenElse(x < splat(0), x * slope, x); }
HWY_INLINE Truths equal(Floats a, Floats b) { return a == b; }
HWY_INLINE Truths less(Floats a, Floats b) { return a < b; }
HWY_INLINE Truths less_or_equal(Floats a, Floats b) { return a <= b; }
HWY_INLINE Floats choose(Truths condition, Floats a, Floats b) { return hn::IfThenElse(condition, a, b); }

HWY_INLINE Floats square(Floats x) { return x * x; }
HWY_INLINE Floats cube(Floats x) { return x * x * x; }
HWY_INLINE Floats reciprocal(Floats x) { return splat(1) / x; }
// Unlike the square root, the power is positive at -0 and at minus infinity.
HWY_INLINE Floats half_power(Floats x) {
  return hn::IfThenElse(x == splat(-vec::kInfinity), splat(vec::kInfinity), hn::Abs(hn::Sqrt(x)));
}

}  // namespace

TermFunction term_for_target(opr::Mode mode) {
  using enum opr::Elemwise::Mode;
  switch (mode) {
    case ABS: return kUnary<absolute>;
    case NEGATE: return kUnary<negate>;
    case SIGN: return kUnary<sign>;
    case RELU: return kUnary<relu>;
    case ERF: return kUnary<vec::erf>;
    case EXP: return kUnary<vec::exp>;
    case EXPM1: return kUnary<vec::expm1>;
    case GELU: return kUnary<vec::gelu>;
    case GELU_TANH: return kUnary<vec::gelu_tanh>;
    case H_SWISH: return kUnary<vec::hard_swish>;
    case LOG: return kUnary<vec::log>;
    case LOG1P: return kUnary<vec::log1p>;
    // Highway's fallback loses the sign of a zero.
    case ROUND: return kLanes > 1 ? kUnary<round_to_even> : nullptr;
    case FLOOR: return kLanes > 1 ? kUnary<round_down> : nullptr;
    case CEIL: return kLanes > 1 ? kUnary<round_up> : nullptr;
    case ASIN: return kUnary<arc_sine>;
    case ACOS: return kUnary<arc_cosine>;
    case ATAN: return kUnary<arc_tangent>;
    case ISNAN: return map<is_nan, uint8_t, float>;
    case ISINF: return map<is_infinite, uint8_t, float>;
    case SIGMOID: return kUnary<vec::sigmoid>;
    case SILU: return kUnary<vec::silu>;
    case SOFTPLUS: return kUnary<vec::softplus>;
    case SQRT: return kUnary<square_root>;
    case SIN: return kUnary<vec::sin>;
    case COS: return kUnary<vec::cos>;
    case TANH: return kUnary<vec::tanh>;
    case ADD: return kBinary<add>;
    case SUB: return kBinary<subtract>;
    case MUL: return kBinary<multiply>;
    case TRUE_DIV: return kBinary<divide>;
    case MAX: return kBinary<maximum>;
    case MIN: return kBinary<minimum>;
    case PRELU: return kBinary<prelu>;
    case EQ: return kComparison<equal>;
    case LT: return kComparison<less>;
    case LEQ: return kComparison<less_or_equal>;
    case WHERE: return map<choose, float, uint8_t, float, float>;
    default: return nullptr;
  }
}

TermFunction product_and_sum_for_target() { return map<multiply_and_add, float, float, float, float>; }

TermFunction power_for_target(float exponent) {
  if (exponent == 2) return kUnary<square>;
  if (exponent == 3) return kUnary<cube>;
  if (exponent == -1) return kUnary<reciprocal>;
  return exponent == 0.5F ? kUnary<half_power> : nullptr;
}

}  // namespace inlay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::cpu {

HWY_EXPORT(term_for_target);
HWY_EXPORT(power_for_target);
HWY_EXPORT(product_and_sum_for_target);

TermFunction find_float_term(opr::Mode mode) { return HWY_DYNAMIC_DISPATCH(term_for_target)(mode); }
TermFunction find_float_power(float exponent) { return HWY_DYNAMIC_DISPATCH(power_for_target)(exponent); }
TermFunction find_product_and_sum() { return HWY_DYNAMIC_DISPATCH(product_and_sum_for_target)(); }

}  // namespace inlay::cpu
#endif
