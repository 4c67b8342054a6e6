#include "formula_values.h"

#include <algorithm>
#include <utility>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"

namespace inlay::opr {
namespace {

using Kind = Formula::Term::Kind;

Dim is_less(const Dim& a, const Dim& b) { return inlay::min(inlay::max(b - a, 0), 1); }
Dim is_unequal(const Dim& a, const Dim& b) { return is_less(a, b) + is_less(b, a); }

// The kernels give 0 for a divisor of 0, and so do dims unless the divisor cancels, as in n / n.
Dim floor_quotient(const Dim& a, const Dim& b) {
  const Dim quotient = floor_div(a, b);
  return !b.is_constant() && quotient * b == a ? quotient * is_unequal(b, 0) : quotient;
}

Dim truncated_quotient(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant())
    return (a.value() < 0) == (b.value() < 0) ? floor_div(a, b) : ceil_div(a, b);
  if (!provably_at_least(b, 0)) return Dim::unknown();
  return floor_quotient(inlay::max(a, 0), b) - floor_quotient(inlay::max(-a, 0), b);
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
    case Mode::FLOOR_DIV: return floor_quotient(a, b);
    case Mode::MOD: return provably_at_least(b, 1) ? a - floor_div(a, b) * b : Dim::unknown();
    case Mode::FMOD: return provably_at_least(b, 1) ? a - truncated_quotient(a, b) * b : Dim::unknown();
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

// Arithmetic that could wrap is left to the kernels. An expression in dims is taken to fit an int32.
bool holds(DType dtype, const Dim& value) {
  if (dtype == dtype::Int32()) return !value.is_constant() || std::in_range<int32_t>(value.value());
  return dtype == dtype::Int64() || dtype == dtype::Bool();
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
    results.push_back(holds(term.dtype, result) ? result : Dim::unknown());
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
