#include "formula_rewrites.h"

#include <vector>

namespace inlay::cpu {
namespace {

using opr::Formula;
using opr::Mode;
using Term = Formula::Term;

bool applies(const Term& term, Mode mode) { return term.kind == Term::Kind::kApply && term.mode == mode; }

void inline_scalar(Term& input, const ConstantPtr& constant) {
  if (!constant || constant->layout().total_nr_elems() != 1) return;
  input = {.kind = Term::Kind::kConstant, .constant = *constant->load().ptr<float>()};
}

void recognise_silu(Term& product, const Formula& formula) {
  for (size_t side = 0; side < 2 && applies(product, Mode::MUL); ++side) {
    const uint8_t x = product.operands[side];
    const Term& gate = formula.terms[product.operands[1 - side]];
    if (!applies(gate, Mode::SIGMOID) || gate.operands[0] != x) continue;
    product.mode = Mode::SILU;
    product.operands = {x};
  }
}

}  // namespace

Formula streamlined(Formula formula, std::span<const VarType> inputs, size_t first) {
  for (Term& term : formula.terms) {
    if (term.dtype != dtype::Float32()) continue;
    if (term.kind == Term::Kind::kInput && term.operands[0] >= first) {
      inline_scalar(term, inputs[term.operands[0] - first].constant);
    }
    recognise_silu(term, formula);
  }
  return without_dead_terms(formula);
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
