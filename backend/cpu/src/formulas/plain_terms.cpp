// The terms of indices and masks, and those that call the C library. They wait for memory or for that library
// more than for arithmetic, so they exist once and not for each target, and the compiler vectorises what it
// can.

#include "formulas/plain_terms.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "formulas/integer_math.h"

namespace inlay::cpu {
namespace {

using opr::Mode;
using enum opr::Elemwise::Mode;

/// Holds a bool, since a byte from a file need not be a valid one.
using Truth = uint8_t;

template <class T>
struct Row {
  const T* data;
  /// 0 where all columns have one value.
  ptrdiff_t mask;

  Row(const Plane& plane, int64_t index)
      : data(plane.row<const T>(index)), mask(plane.column_stride == 0 ? 0 : -1) {}
  const T* from(int64_t column) const { return data + (column & mask); }
};

template <auto kFunction, class Result, class... Operands>
void map_row(int64_t columns, Result* result, Row<Operands>... rows) {
  int64_t column = 0;
  for (; column + kMaxLanes <= columns; column += kMaxLanes) {
    // Unlike the result, this cannot overlap an operand.
    Result block[kMaxLanes];
    for (int64_t i = 0; i < kMaxLanes; ++i) block[i] = kFunction(rows.from(column)[i]...);
    std::memcpy(result + column, block, sizeof block);
  }
  for (; column < columns; ++column) result[column] = kFunction(*rows.from(column)...);
}

template <auto kFunction, class Result, class... Operands>
void map_planes(const TermCall& call) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    for (int64_t row = 0; row < call.rows; ++row) {
      map_row<kFunction>(call.columns, call.result.row<Result>(row),
                         Row<Operands>(call.operands[kIndex], row)...);
    }
  }(std::index_sequence_for<Operands...>());
}

template <auto kFunction, class Result, class... Operands>
constexpr TermFunction term_with_signature(Result (*)(Operands...)) {
  return map_planes<kFunction, Result, Operands...>;
}

template <auto kFunction>
constexpr TermFunction kTerm = term_with_signature<kFunction>(kFunction);

template <Mode kMode, class T>
T unary(T a) {
  return static_cast<T>(apply_wrapping(kMode, a, T{0}, false));
}

template <Mode kMode, class T>
T binary(T a, T b) {
  return static_cast<T>(apply_wrapping(kMode, a, b, false));
}

template <Mode kMode, class T>
Truth compare(T a, T b) {
  return kMode == EQ ? a == b : kMode == LT ? a < b : a <= b;
}

template <class Word>
Word choose(Truth condition, Word a, Word b) {
  return condition != 0 ? a : b;
}

template <class T>
TermFunction find_integer_term(Mode mode) {
  switch (mode) {
    case ABS: return kTerm<unary<ABS, T>>;
    case NEGATE: return kTerm<unary<NEGATE, T>>;
    case NOT: return kTerm<unary<NOT, T>>;
    case ADD: return kTerm<binary<ADD, T>>;
    case SUB: return kTerm<binary<SUB, T>>;
    case MUL: return kTerm<binary<MUL, T>>;
    case TRUE_DIV: return kTerm<binary<TRUE_DIV, T>>;
    case FLOOR_DIV: return kTerm<binary<FLOOR_DIV, T>>;
    case MOD: return kTerm<binary<MOD, T>>;
    case MAX: return kTerm<binary<MAX, T>>;
    case MIN: return kTerm<binary<MIN, T>>;
    case AND: return kTerm<binary<AND, T>>;
    case OR: return kTerm<binary<OR, T>>;
    case XOR: return kTerm<binary<XOR, T>>;
    case EQ: return kTerm<compare<EQ, T>>;
    case LT: return kTerm<compare<LT, T>>;
    case LEQ: return kTerm<compare<LEQ, T>>;
    case WHERE: return kTerm<choose<T>>;
    default: return nullptr;
  }
}

Truth negation(Truth a) { return a == 0; }
template <Mode kMode>
Truth logic(Truth a, Truth b) {
  return binary<kMode, Truth>(a != 0, b != 0);
}
Truth equivalence(Truth a, Truth b) { return (a != 0) == (b != 0); }
Truth choose_truth(Truth condition, Truth a, Truth b) { return choose(condition, a, b) != 0; }

TermFunction find_bool_term(Mode mode) {
  switch (mode) {
    case NOT: return kTerm<negation>;
    case AND: return kTerm<logic<AND>>;
    case OR: return kTerm<logic<OR>>;
    case XOR: return kTerm<logic<XOR>>;
    case EQ: return kTerm<equivalence>;
    case WHERE: return kTerm<choose_truth>;
    default: return nullptr;
  }
}

float float_power(float base, float exponent) { return std::pow(base, exponent); }

// `std::fmod` takes a step for each bit of the quotient. A double holds the product of two 24-bit numbers
// exactly.
float float_remainder(float dividend, float divisor) {
  const double quotient = double{dividend} / divisor;
  if (!(std::abs(quotient) < 0x1p24) || std::isinf(divisor)) return std::fmod(dividend, divisor);
  const double whole = static_cast<int32_t>(quotient);
  return std::copysign(static_cast<float>(dividend - whole * divisor), dividend);
}

float float_cosh(float x) { return std::cosh(x); }

TermFunction find_library_term(Mode mode) {
  switch (mode) {
    case POW: return kTerm<float_power>;
    case FMOD: return kTerm<float_remainder>;
    case COSH: return kTerm<float_cosh>;
    default: return nullptr;
  }
}

template <class From, class To>
To cast(From value) {
  if constexpr (std::is_same_v<From, Truth> || std::is_same_v<To, Truth>) {
    return value != 0 ? 1 : 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::abs(value) < -static_cast<From>(Limits::min())) [[likely]]
      return static_cast<To>(value);
    return value > 0 ? Limits::max() : value < 0 ? Limits::min() : 0;
  } else {
    return static_cast<To>(value);
  }
}

template <class Find>
TermFunction for_castable(DType dtype, const Find& find) {
  switch (dtype.enumv()) {
    case DTypeEnum::Bool: return find(Truth{});
    case DTypeEnum::Int32: return find(int32_t{});
    case DTypeEnum::Int64: return find(int64_t{});
    case DTypeEnum::Float32: return find(float{});
    case DTypeEnum::Float64: return find(double{});
    default: return nullptr;
  }
}

}  // namespace

TermFunction find_plain_term(Mode mode, DType dtype) {
  switch (dtype.enumv()) {
    case DTypeEnum::Bool: return find_bool_term(mode);
    case DTypeEnum::Int32: return find_integer_term<int32_t>(mode);
    case DTypeEnum::Int64: return find_integer_term<int64_t>(mode);
    case DTypeEnum::Uint8:
      return mode == SHL ? kTerm<binary<SHL, uint8_t>> : mode == SHR ? kTerm<binary<SHR, uint8_t>> : nullptr;
    case DTypeEnum::Float32: return find_library_term(mode);
    default: return nullptr;
  }
}

TermFunction find_plain_cast(DType from, DType to) {
  return for_castable(from, [&]<class From>(From) {
    return for_castable(to, []<class To>(To) { return kTerm<cast<From, To>>; });
  });
}

}  // namespace inlay::cpu
