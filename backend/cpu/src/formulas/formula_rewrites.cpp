#include "formulas/formula_rewrites.h"

#include <vector>

#include "formulas/activations.h"
#include "inlay/core/elements.h"

namespace inlay::cpu {
namespace {

using opr::Formula;
using Term = Formula::Term;

void inline_scalar(Term& input, const ConstantPtr& constant) {
  if (!constant || constant->layout().total_nr_elems() != 1) return;
  input = {.kind = Term::Kind::kConstant,
           .constant = static_cast<float>(load_real(constant->load().raw_ptr(), input.dtype))};
}

// Rewrites a formula so that halves occur only in casts from and to float32, which have vector code.
class Widener {
 public:
  Formula run(const Formula& formula, DType result) && {
    std::vector<uint8_t> numbers;
    for (Term term : formula.terms) {
      for (size_t k = 0; k < term.operand_count(); ++k) term.operands[k] = numbers[term.operands[k]];
      if (term.kind == Term::Kind::kApply && is_half(term.dtype)) term.dtype = dtype::Float32();
      const uint8_t number = term.kind == Term::Kind::kCast ? cast(term.operands[0], term.dtype) : add(term);
      numbers.push_back(is_half(term.dtype) ? cast(number, dtype::Float32()) : number);
    }
    const uint8_t last = cast(numbers.back(), result);
    wide_.terms.resize(last + size_t{1});
    return std::move(wide_);
  }

 private:
  uint8_t add(const Term& term) {
    wide_.terms.push_back(term);
    return static_cast<uint8_t>(wide_.terms.size() - 1);
  }

  uint8_t cast(uint8_t number, DType to) {
    const Term source = wide_.terms[number];
    if (source.dtype == to) return number;
    const bool was_widened = source.kind == Term::Kind::kCast && source.dtype == dtype::Float32();
    if (was_widened && is_half(to) && wide_.terms[source.operands[0]].dtype == to) return source.operands[0];
    if (source.dtype.size() == 1 && (is_half(to) || to == dtype::Int32()))
      number = cast(number, dtype::Float32());
    return add({.kind = Term::Kind::kCast, .dtype = to, .operands = {number}});
  }

  Formula wide_;
};

}  // namespace

Formula streamlined(const Formula& formula, DType result, std::span<const VarType> inputs, size_t first) {
  Formula quick = formula;
  for (Term& term : quick.terms) {
    if (term.kind == Term::Kind::kInput && term.operands[0] >= first && is_computed_in_float32(term.dtype))
      inline_scalar(term, inputs[term.operands[0] - first].constant);
  }
  quick = Widener().run(quick, result);
  recognise_activations(quick);
  return without_dead_terms(quick);
}

Formula without_dead_terms(const Formula& formula) {
  std::vector<bool> is_needed(formula.terms.size());
  is_needed.back() = true;
  for (size_t i = formula.terms.size(); i-- > 0;) {
    const Term& term = formula.terms[i];
    for (size_t k = 0; is_needed[i] && k < term.operand_count(); ++k) is_needed[term.operands[k]] = true;
  }
  Formula pruned;
  std::vector<uint8_t> numbers;
  for (Term term : formula.terms) {
    for (size_t k = 0; k < term.operand_count(); ++k) term.operands[k] = numbers[term.operands[k]];
    numbers.push_back(static_cast<uint8_t>(pruned.terms.size()));
    if (is_needed[numbers.size() - 1]) pruned.terms.push_back(term);
  }
  return pruned;
}

}  // namespace inlay::cpu
