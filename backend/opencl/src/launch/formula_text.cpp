#include "launch/formula_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "launch/source.h"

namespace inlay::opencl {
namespace {

using opr::Mode;
using enum opr::Elemwise::Mode;
using Term = opr::Formula::Term;

// In these patterns {0}, {1} and {2} are the operands, and {3} is an unsigned type that holds them.

std::string float_pattern(Mode mode) {
  switch (mode) {
    case ABS: return "fabs({0})";
    case NEGATE: return "-{0}";
    case SIGN: return "fabs({0}) > 0 ? copysign(1.f, {0}) : {0}";
    case RELU: return "{0} < 0 ? 0.f : {0}";
    case ROUND: return "rint({0})";
    case ADD: return "{0} + {1}";
    case SUB: return "{0} - {1}";
    case MUL: return "{0} * {1}";
    case TRUE_DIV: return "{0} / {1}";
    case MAX: return "maximum({0}, {1})";
    case MIN: return "minimum({0}, {1})";
    case PRELU: return "{0} < 0 ? {0} * {1} : {0}";
    // The others have a function of their name, in OpenCL C or in formula.cl.
    default: return std::string(opr::name_of(mode)) + (opr::arity(mode) == 1 ? "({0})" : "({0}, {1})");
  }
}

std::string integer_pattern(Mode mode, DType dtype) {
  const bool is_signed = dtype.is_integer() && !dtype.is_unsigned();
  switch (mode) {
    case ABS: return "abs({0})";
    case NEGATE: return "-({3}){0}";
    case SIGN: return "({0} > 0) - ({0} < 0)";
    case RELU: return "{0} < 0 ? 0 : {0}";
    case NOT: return dtype == dtype::Bool() ? "!{0}" : "~{0}";
    case ADD: return "({3}){0} + ({3}){1}";
    case SUB: return "({3}){0} - ({3}){1}";
    case MUL: return "({3}){0} * ({3}){1}";
    case TRUE_DIV: return is_signed ? "quotient({0}, {1}, false)" : "{1} == 0 ? 0 : {0} / {1}";
    case FLOOR_DIV: return is_signed ? "quotient({0}, {1}, true)" : "{1} == 0 ? 0 : {0} / {1}";
    case MOD: return is_signed ? "residue({0}, {1}, true)" : "{1} == 0 ? 0 : {0} % {1}";
    case FMOD: return is_signed ? "residue({0}, {1}, false)" : "{1} == 0 ? 0 : {0} % {1}";
    // A negative power is a fraction, which rounds to 0, unless the base is 1 or -1.
    case POW: return "{1} < 0 && {0} != 1 && {0} != -1 ? 0 : integer_power({0}, {1})";
    case MAX: return "max({0}, {1})";
    case MIN: return "min({0}, {1})";
    case AND: return "{0} & {1}";
    case OR: return "{0} | {1}";
    case XOR: return "{0} ^ {1}";
    case SHL: return "(ulong){1} < 64 ? (ulong){0} << {1} : 0";
    default: return is_signed ? "(long){0} >> min((ulong){1}, 63ul)" : "{1} < 64 ? (ulong){0} >> {1} : 0";
  }
}

std::string apply_pattern(Mode mode, DType operands) {
  switch (mode) {
    case EQ: return "{0} == {1}";
    case LT: return "{0} < {1}";
    case LEQ: return "{0} <= {1}";
    case WHERE: return "{0} ? {1} : {2}";
    default: return operands.is_float() ? float_pattern(mode) : integer_pattern(mode, operands);
  }
}

std::string cast_pattern(DType from, DType to) {
  if (to == dtype::Bool()) return "{0} != 0";
  if (to == dtype::Float32()) return "{0}";
  if (to.is_float()) return fmt::format("round_to_{}({{0}})", to.name());
  if (!from.is_float()) return "{0}";
  // Not convert_int_sat and its like, which some drivers get wrong at the ends of the range.
  return fmt::format("isnan({{0}}) ? 0 : {{0}} >= (float){1} ? {1} : {{0}} <= (float){2} ? {2} : ({0}){{0}}",
                     value_type(to), highest_value(to), lowest_value(to));
}

std::string pattern_of(const Term& term, DType operands) {
  switch (term.kind) {
    case Term::Kind::kCast: return cast_pattern(operands, term.dtype);
    case Term::Kind::kDequantize: return "({0} - {2}) * {1}";
    case Term::Kind::kQuantize:
      return fmt::format("fmin(fmax(rint({{0}} / {{1}}) + {{2}}, (float){}), (float){})",
                         lowest_value(term.dtype), highest_value(term.dtype));
    default: return apply_pattern(term.mode, operands);
  }
}

}  // namespace

bool can_write(const opr::Formula& formula) {
  return std::ranges::count(formula.terms, DType(dtype::Float64()), &Term::dtype) == 0;
}

std::string float_literal(float value) {
  return fmt::format("as_float({:#x}u)", std::bit_cast<uint32_t>(value));
}

std::string write_formula(const opr::Formula& formula,
                          const std::function<std::string(size_t, DType)>& read) {
  std::string text;
  for (size_t number = 0; number < formula.terms.size(); ++number) {
    const Term& term = formula.terms[number];
    std::string expression;
    if (term.kind == Term::Kind::kInput) {
      expression = read(term.operands[0], term.dtype);
    } else if (term.kind == Term::Kind::kConstant) {
      expression = float_literal(term.constant);
    } else {
      const DType operands = formula.terms[term.operands[term.operand_count() - 1]].dtype;
      const auto name = [&](size_t i) { return fmt::format("t{}", term.operands[i]); };
      expression = fmt::format(fmt::runtime(pattern_of(term, operands)), name(0), name(1), name(2),
                               operands.size() == 8 ? "ulong" : "uint");
    }
    text += fmt::format("const {0} t{1} = ({0})({2});\n", value_type(term.dtype), number, expression);
  }
  return text + fmt::format("return t{};\n", formula.terms.size() - 1);
}

}  // namespace inlay::opencl
