#include "inlay/opr/formula.h"

#include <algorithm>

#include "inlay/core/elements.h"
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

void check_quantization(DType codes, std::initializer_list<DType> reals) {
  if (!is_8_bit_integer(codes)) fail("quantised values must be int8 or uint8, not {}", codes.name());
  for (const DType real : reals) {
    if (real != dtype::Float32()) fail("quantisation works in float32, not {}", real.name());
  }
}

void visit_term(Fields& fields, Formula::Term& term) {
  fields.choice("kind", term.kind, {"input", "constant", "cast", "apply", "quantize", "dequantize"});
  if (term.kind == Kind::kConstant) return fields("value", term.constant);
  term.kind == Kind::kApply ? fields.choice("mode", term.mode, mode_names()) : fields("dtype", term.dtype);
  const size_t count = std::max<size_t>(term.operand_count(), 1);
  std::vector<uint8_t> operands(term.operands.begin(), term.operands.begin() + count);
  fields("of", operands);
  if (operands.size() != count)
    fail("a term of its formula needs {} operands, not {}", count, operands.size());
  if (fields.is_reading()) std::ranges::copy(operands, term.operands.begin());
}

/// The formula with its dtypes worked out. Throws if the terms are none that a builder would make.
Formula rebuilt(std::span<const Formula::Term> terms) {
  if (terms.empty() || terms.size() > Formula::kMaxTerms)
    fail("a formula cannot have {} terms", terms.size());
  Formula formula;
  for (const Formula::Term& term : terms) {
    const std::span operands = std::span(term.operands).first(term.operand_count());
    if (std::ranges::any_of(operands, [&](uint8_t operand) { return operand >= formula.terms.size(); }))
      fail("a term of its formula reads a later one");
    const auto [a, b, c] = term.operands;
    if (term.kind == Kind::kQuantize) formula.quantize(a, b, c, term.dtype);
    if (term.kind == Kind::kDequantize) formula.dequantize(a, b, c);
    if (term.kind < Kind::kApply) formula.terms.push_back(term);
    if (term.kind != Kind::kApply) continue;
    const auto dtype_of_term = [&](uint8_t operand) { return formula.terms[operand].dtype; };
    for (const uint8_t operand : operands.subspan(term.mode == Mode::WHERE ? 1 : 0)) {
      if (dtype_of_term(operand) != dtype_of_term(operands.back()))
        fail("the operands of {} differ in dtype", name_of(term.mode));
    }
    formula.apply(term.mode, operands);
  }
  return formula;
}

}  // namespace

size_t arity(Mode mode) { return mode <= Mode::NOT ? 1 : mode == Mode::WHERE ? 3 : 2; }

std::string_view name_of(Mode mode) { return mode_names()[static_cast<size_t>(mode)]; }

std::span<const std::string_view> mode_names() {
  static constexpr std::string_view kNames[] = {
      "abs",       "negate",   "sign",      "relu",  "acos",  "acosh",   "asin",  "asinh", "atan",
      "atanh",     "ceil",     "cos",       "cosh",  "erf",   "exp",     "expm1", "floor", "gelu",
      "gelu_tanh", "h_swish",  "log",       "log1p", "round", "sigmoid", "silu",  "sin",   "sinh",
      "softplus",  "sqrt",     "tan",       "tanh",  "isinf", "isnan",   "not",   "add",   "sub",
      "mul",       "true_div", "floor_div", "mod",   "fmod",  "pow",     "max",   "min",   "and",
      "or",        "xor",      "shl",       "shr",   "eq",    "lt",      "leq",   "where", "prelu"};
  static_assert(std::size(kNames) == static_cast<size_t>(Mode::PRELU) + 1);
  return kNames;
}

size_t Formula::Term::operand_count() const {
  if (kind == Kind::kQuantize || kind == Kind::kDequantize) return 3;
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

uint8_t Formula::quantize(uint8_t x, uint8_t scale, uint8_t zero, DType dtype) {
  check_quantization(dtype, {terms[x].dtype, terms[scale].dtype, terms[zero].dtype});
  return append(*this, {.kind = Kind::kQuantize, .dtype = dtype, .operands = {x, scale, zero}});
}

uint8_t Formula::dequantize(uint8_t x, uint8_t scale, uint8_t zero) {
  check_quantization(terms[x].dtype, {terms[scale].dtype, terms[zero].dtype});
  return append(*this, {.kind = Kind::kDequantize, .operands = {x, scale, zero}});
}

bool Formula::is_float_maths() const {
  return std::ranges::all_of(terms, is_computed_in_float32, &Term::dtype);
}

void Formula::check_inputs(std::span<const DType> dtypes) const {
  if (dtypes.size() > kMaxInputs)
    fail("a formula takes at most {} inputs, not {}", kMaxInputs, dtypes.size());
  for (const Term& term : terms) {
    const size_t input = term.operands[0];
    if (term.kind == Kind::kInput && (input >= dtypes.size() || dtypes[input] != term.dtype))
      fail("its formula needs input {} to be {}", input, term.dtype.name());
  }
}

void Formula::visit_fields(Fields& fields, Formula& formula) {
  fields.list("terms", formula.terms, visit_term);
  if (fields.is_reading()) formula = rebuilt(formula.terms);
}

}  // namespace inlay::opr
