#include "formula_values.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"

namespace inlay::opr {
namespace {

using Kind = Formula::Term::Kind;

Dim is_less(const Dim& a, const Dim& b) { return inlay::min(inlay::max(b - a, 0), 1); }
Dim is_unequal(const Dim& a, const Dim& b) { return is_less(a, b) + is_less(b, a); }

Dim truncated_quotient(const Dim& a, const Dim& b) {
  const Dim above_zero = inlay::max(a, 0);
  const Dim below_zero = inlay::max(-a, 0);
  const auto over = [&](const Dim& magnitude) {
    return floor_div_or_zero(above_zero, magnitude) - floor_div_or_zero(below_zero, magnitude);
  };
  // One of the two divisors is 0, and so is its quotient.
  return over(inlay::max(b, 0)) - over(inlay::max(-b, 0));
}

// The kernels give 0 for a divisor of 0.
Dim remainder(const Dim& a, const Dim& b, const Dim& quotient) {
  return (a - quotient * b) * is_unequal(b, 0);
}

Dim apply_mode(const Formula::Term& term, const Dim& a, const Dim& b, const Dim& c) {
  const bool is_logical = term.dtype == dtype::Bool();
  switch (term.mode) {
    case Mode::ABS: return inlay::max(a, -a);
    case Mode::NEGATE: return -a;
    case Mode::RELU: return inlay::max(a, 0);
    case Mode::ADD: return a + b;
    case Mode::SUB: return a - b;
    case Mode::MUL: return a * b;
    case Mode::TRUE_DIV: return truncated_quotient(a, b);
    case Mode::FLOOR_DIV: return floor_div_or_zero(a, b);
    case Mode::MOD: return remainder(a, b, floor_div(a, b));
    case Mode::FMOD: return remainder(a, b, truncated_quotient(a, b));
    case Mode::MAX: return inlay::max(a, b);
    case Mode::MIN: return inlay::min(a, b);
    case Mode::EQ: return 1 - is_unequal(a, b);
    case Mode::LT: return is_less(a, b);
    case Mode::LEQ: return 1 - is_less(b, a);
    case Mode::WHERE: return a * b + (1 - a) * c;
    case Mode::NOT: return is_logical ? 1 - a : Dim::unknown();
    case Mode::AND: return is_logical ? inlay::min(a, b) : Dim::unknown();
    case Mode::OR: return is_logical ? inlay::max(a, b) : Dim::unknown();
    default: return Dim::unknown();
  }
}

Dim broadcast_element(const VarType& input, const Dims& shape, int64_t element) {
  if (!input.values) return Dim::unknown();
  int64_t position = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= input.rank(); ++back) {
    const int64_t extent = input.shape[input.rank() - back].value();
    position += element % extent * stride;
    element /= shape[shape.size() - back].value();
    stride *= extent;
  }
  return (*input.values)[static_cast<size_t>(position)];
}

Dim evaluate_element(const Formula& formula, std::span<const VarType> inputs, const Dims& shape,
                     int64_t element) {
  Dims results;
  for (const Formula::Term& term : formula.terms) {
    const auto operand = [&](size_t i) {
      return i < term.operand_count() ? results[term.operands[i]] : Dim();
    };
    Dim result = Dim::unknown();
    if (term.kind == Kind::kInput) result = broadcast_element(inputs[term.operands[0]], shape, element);
    if (term.kind == Kind::kCast)
      result = term.dtype == dtype::Bool() ? is_unequal(operand(0), 0) : operand(0);
    if (term.kind == Kind::kApply) result = apply_mode(term, operand(0), operand(1), operand(2));
    // Arithmetic that could wrap is left to the kernels.
    results.push_back(can_hold(term.dtype, result) ? result : Dim::unknown());
  }
  return results.back();
}

}  // namespace

std::optional<Dims> symbolic_values(const Formula& formula, std::span<const VarType> inputs,
                                    const Dims& shape) {
  const auto has_values = [](const VarType& input) { return input.values.has_value(); };
  if (!all_constant(shape) || !std::ranges::all_of(inputs, has_values)) return std::nullopt;
  const int64_t count = product(shape).value();
  if (count > static_cast<int64_t>(VarType::kMaxValues)) return std::nullopt;
  try {
    Dims values;
    for (int64_t element = 0; element < count; ++element) {
      values.push_back(evaluate_element(formula, inputs, shape, element));
    }
    return values;
  } catch (const InvalidArgument&) {
    return std::nullopt;  // Overflow and division by zero have results in the kernels, not as dims.
  }
}

}  // namespace inlay::opr
