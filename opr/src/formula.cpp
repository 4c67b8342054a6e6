#include "inlay/opr/formula.h"

#include <algorithm>
#include <bit>

#include "inlay/core/fail.h"

namespace inlay::opr {
namespace {

using Kind = Formula::Term::Kind;

bool within(Mode mode, Mode first, Mode last) { return mode >= first && mode <= last; }

bool takes(Mode mode, DType dtype) {
  if (within(mode, Mode::ACOS, Mode::ISNAN) || mode == Mode::PRELU) return dtype.is_float();
  if (mode == Mode::NOT || within(mode, Mode::AND, Mode::XOR)) return !dtype.is_float();
  if (within(mode, Mode::SHL, Mode::SHR)) return dtype.is_integer();
  return mode >= Mode::EQ || dtype != dtype::Bool();
}

bool gives_bool(Mode mode) {
  return within(mode, Mode::ISINF, Mode::ISNAN) || within(mode, Mode::EQ, Mode::LEQ);
}

uint8_t append(Formula& formula, const Formula::Term& term) {
  formula.terms.push_back(term);
  return static_cast<uint8_t>(formula.terms.size() - 1);
}

}  // namespace

size_t arity(Mode mode) { return mode <= Mode::NOT ? 1 : mode == Mode::WHERE ? 3 : 2; }

std::string_view name_of(Mode mode) {
  static constexpr std::string_view kNames[] = {
      "abs",       "negate",   "sign",      "relu",  "acos",  "acosh",   "asin",  "asinh", "atan",
      "atanh",     "ceil",     "cos",       "cosh",  "erf",   "exp",     "expm1", "floor", "gelu",
      "gelu_tanh", "h_swish",  "log",       "log1p", "round", "sigmoid", "silu",  "sin",   "sinh",
      "softplus",  "sqrt",     "tan",       "tanh",  "isinf", "isnan",   "not",   "add",   "sub",
      "mul",       "true_div", "floor_div", "mod",   "fmod",  "pow",     "max",   "min",   "and",
      "or",        "xor",      "shl",       "shr",   "eq",    "lt",      "leq",   "where", "prelu"};
  static_assert(std::size(kNames) == static_cast<size_t>(Mode::PRELU) + 1);
  return kNames[static_cast<size_t>(mode)];
}

size_t Formula::Term::operand_count() const {
  return kind == Kind::kApply ? arity(mode) : kind == Kind::kCast ? 1 : 0;
}

uint8_t Formula::input(size_t index, DType dtype) {
  return append(*this, {.kind = Kind::kInput, .dtype = dtype, .operands = {static_cast<uint8_t>(index)}});
}

uint8_t Formula::constant(float value) { return append(*this, {.kind = Kind::kConstant, .constant = value}); }

uint8_t Formula::cast(uint8_t operand, DType dtype) {
  if (terms[operand].dtype == dtype) return operand;
  return append(*this, {.kind = Kind::kCast, .dtype = dtype, .operands = {operand}});
}

uint8_t Formula::apply(Mode mode, std::span<const uint8_t> operands) {
  if (operands.size() != arity(mode)) {
    fail("{} takes {} operands, not {}", name_of(mode), arity(mode), operands.size());
  }
  const DType type = terms[operands.back()].dtype;
  if (!takes(mode, type)) fail("{} does not take {} operands", name_of(mode), type.name());
  if (mode == Mode::WHERE && terms[operands[0]].dtype != dtype::Bool()) {
    fail("the condition of where must be bool, not {}", terms[operands[0]].dtype.name());
  }
  Term term{.kind = Kind::kApply, .dtype = gives_bool(mode) ? dtype::Bool() : type, .mode = mode};
  std::ranges::copy(operands, term.operands.begin());
  return append(*this, term);
}

bool Formula::is_all_float32() const {
  return std::ranges::all_of(terms, [](const Term& term) { return term.dtype == dtype::Float32(); });
}

std::string Formula::to_string() const {
  std::string text;
  for (const Term& term : terms) {
    switch (term.kind) {
      case Kind::kInput: text += fmt::format("input {}", term.operands[0]); break;
      case Kind::kConstant: text += fmt::format("{:#x}", std::bit_cast<uint32_t>(term.constant)); break;
      case Kind::kCast: text += "cast"; break;
      case Kind::kApply: text += name_of(term.mode); break;
    }
    for (size_t i = 0; i < term.operand_count(); ++i) text += fmt::format(" %{}", term.operands[i]);
    text += fmt::format(": {}; ", term.dtype.name());
  }
  return text;
}

}  // namespace inlay::opr
