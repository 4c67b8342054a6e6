// Operands are widened to double or to 64-bit integers, so that each mode is written once for floats and
// once for integers. Narrowing the result rounds it, or makes it wrap.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "formulas/integer_math.h"
#include "formulas/terms.h"
#include "inlay/core/elements.h"

namespace inlay::cpu {
namespace {

using opr::Mode;
using enum opr::Elemwise::Mode;

constexpr int64_t kBatch = 64;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// The gate is 0 at minus infinity, where the product's limit is 0 too.
double gated(double x, double gate) { return std::max(x, std::numeric_limits<double>::lowest()) * gate; }

double apply_unary(Mode mode, double x) {
  switch (mode) {
    case ABS: return std::abs(x);
    case NEGATE: return -x;
    case SIGN: return std::abs(x) > 0 ? std::copysign(1.0, x) : x;
    case RELU: return std::max(x, 0.0);
    case ACOS: return std::acos(x);
    case ACOSH: return std::acosh(x);
    case ASIN: return std::asin(x);
    case ASINH: return std::asinh(x);
    case ATAN: return std::atan(x);
    case ATANH: return std::atanh(x);
    case CEIL: return std::ceil(x);
    case COS: return std::cos(x);
    case COSH: return std::cosh(x);
    case ERF: return std::erf(x);
    case EXP: return std::exp(x);
    case EXPM1: return std::expm1(x);
    case FLOOR: return std::floor(x);
    case GELU: return gated(x, std::erfc(-x / std::numbers::sqrt2) / 2);
    case GELU_TANH: return gated(x, sigmoid(std::sqrt(8 / std::numbers::pi) * x * (1 + 0.044715 * x * x)));
    case H_SWISH: return gated(x, std::clamp(x + 3, 0.0, 6.0) / 6);
    case LOG: return std::log(x);
    case LOG1P: return std::log1p(x);
    case ROUND: return std::nearbyint(x);
    case SIGMOID: return sigmoid(x);
    case SILU: return gated(x, sigmoid(x));
    case SIN: return std::sin(x);
    case SINH: return std::sinh(x);
    case SOFTPLUS: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case SQRT: return std::sqrt(x);
    case TAN: return std::tan(x);
    case TANH: return std::tanh(x);
    case ISINF: return std::isinf(x) ? 1 : 0;
    default: return std::isnan(x) ? 1 : 0;
  }
}

double apply_arithmetic(Mode mode, double a, double b, DType) {
  switch (mode) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case TRUE_DIV: return a / b;
    case FLOOR_DIV: return std::floor(a / b);
    case MOD: {
      const double remainder = std::fmod(a, b);
      return has_other_sign(remainder, b) ? remainder + b : std::copysign(remainder, b);
    }
    case FMOD: return std::fmod(a, b);
    case POW: return std::pow(a, b);
    case PRELU: return a < 0 ? a * b : a;
    case MAX: return std::isnan(b) ? b : std::max(a, b);
    case MIN: return std::isnan(b) ? b : std::min(a, b);
    default: return apply_unary(mode, a);
  }
}

template <std::integral T>
T apply_arithmetic(Mode mode, T a, T b, DType dtype) {
  return static_cast<T>(apply_wrapping(mode, a, b, dtype == dtype::Bool()));
}

template <class Wide>
Wide apply_mode(Mode mode, Wide a, Wide b, Wide c, DType dtype) {
  switch (mode) {
    case EQ: return a == b ? 1 : 0;
    case LT: return a < b ? 1 : 0;
    case LEQ: return a <= b ? 1 : 0;
    case WHERE: return a != 0 ? b : c;
    default: return apply_arithmetic(mode, a, b, dtype);
  }
}

template <class Wide>
void widen(const std::byte* from, ptrdiff_t stride, DType dtype, std::span<Wide> to) {
  visit_dtype(dtype, [&]<class T>() {
    for (Wide& value : to) {
      // A byte from a file need not be a valid bool.
      value = std::is_same_v<T, bool> ? static_cast<Wide>(*from != std::byte{0})
                                      : static_cast<Wide>(*reinterpret_cast<const T*>(from));
      from += stride;
    }
  });
}

template <class Wide>
void narrow(std::span<const Wide> from, DType dtype, std::byte* to) {
  visit_dtype(dtype, [&]<class T>() {
    T* element = reinterpret_cast<T*>(to);
    for (const Wide value : from) {
      if constexpr (std::is_same_v<Wide, double> && std::is_integral_v<T>) {
        store_real(element++, dtype, value);
      } else {
        *element++ = static_cast<T>(value);
      }
    }
  });
}

template <class Wide>
void apply_to_batch(const TermCall& call, int64_t row, int64_t column, size_t count) {
  Wide values[3][kBatch] = {};
  for (size_t i = 0; i < call.term.operand_count(); ++i) {
    const Plane& operand = call.operands[i];
    const bool is_condition = i == 0 && call.term.operand_count() == 3;
    widen<Wide>(operand.row<std::byte>(row) + column * operand.column_stride, operand.column_stride,
                is_condition ? dtype::Bool() : call.operand_dtype, {values[i], count});
  }
  if (call.term.kind == opr::Formula::Term::Kind::kApply) {
    for (size_t i = 0; i < count; ++i) {
      values[0][i] = apply_mode(call.term.mode, values[0][i], values[1][i], values[2][i], call.operand_dtype);
    }
  }
  narrow<Wide>({values[0], count}, call.term.dtype,
               call.result.row<std::byte>(row) + column * call.result.column_stride);
}

}  // namespace

void apply_generic_term(const TermCall& call) {
  const auto apply = call.operand_dtype.is_float()           ? apply_to_batch<double>
                     : call.operand_dtype == dtype::Uint64() ? apply_to_batch<uint64_t>
                                                             : apply_to_batch<int64_t>;
  for (int64_t row = 0; row < call.rows; ++row) {
    for (int64_t column = 0; column < call.columns; column += kBatch) {
      apply(call, row, column, static_cast<size_t>(std::min(kBatch, call.columns - column)));
    }
  }
}

}  // namespace inlay::cpu
