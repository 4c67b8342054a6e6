#include "epilogue.h"

#include <algorithm>
#include <cmath>

#include "formula_rewrites.h"

namespace inlay::cpu {
namespace {

using opr::Formula;
using opr::Mode;
using Term = Formula::Term;
using Kind = Term::Kind;

constexpr size_t kSumsSlot = 1;

// One formula whose input 0 is the sums, followed by the bias and then by the other inputs.
Formula join_bias(const std::optional<Formula>& formula, bool has_bias) {
  Formula joined;
  uint8_t sums = joined.input(0, dtype::Float32());
  if (has_bias) sums = joined.apply(Mode::ADD, std::array{sums, joined.input(1, dtype::Float32())});
  if (!formula) return joined;
  std::vector<uint8_t> numbers;
  for (Term term : formula->terms) {
    const bool is_sums = term.kind == Kind::kInput && term.operands[0] == 0;
    numbers.push_back(is_sums ? sums : static_cast<uint8_t>(joined.terms.size()));
    if (is_sums) continue;
    if (term.kind == Kind::kInput && has_bias) ++term.operands[0];
    for (size_t i = 0; i < term.operand_count(); ++i) term.operands[i] = numbers[term.operands[i]];
    joined.terms.push_back(term);
  }
  joined.terms.resize(numbers.back() + size_t{1});
  return joined;
}

bool is_operand(const Term& term) {
  return term.kind == Kind::kConstant || (term.kind == Kind::kInput && term.operands[0] > 0);
}

std::optional<Link> make_link(Mode mode, const Term& operand) {
  if (!is_operand(operand)) return std::nullopt;
  Link link{Link::Action::kAdd,
            operand.kind == Kind::kInput ? operand.operands[0] + size_t{1} : Link::kConstant};
  link.repeated_constant.fill(operand.constant);
  const bool is_bound = operand.kind == Kind::kConstant && !std::isnan(operand.constant);
  if (mode == Mode::SUB) {
    link.action = Link::Action::kSubtract;
  } else if (mode == Mode::MUL) {
    link.action = Link::Action::kMultiply;
  } else if (is_bound && (mode == Mode::MAX || mode == Mode::MIN)) {
    link.action = mode == Mode::MAX ? Link::Action::kAtLeast : Link::Action::kAtMost;
  } else if (mode != Mode::ADD) {
    return std::nullopt;
  }
  return link;
}

// The term that reads `value`, if it is read just once.
std::optional<size_t> only_reader(const Formula& formula, size_t value) {
  std::vector<size_t> readers;
  for (size_t i = value + 1; i < formula.terms.size(); ++i) {
    const Term& term = formula.terms[i];
    for (size_t k = 0; k < term.operand_count(); ++k) {
      if (term.operands[k] == value) readers.push_back(i);
    }
  }
  return readers.size() == 1 ? std::optional(readers[0]) : std::nullopt;
}

// Takes the first step that is applied to the sums out of the formula, if it can be a link.
std::optional<Link> take_link(Formula& formula) {
  const auto is_sums = [](const Term& term) { return term.kind == Kind::kInput && term.operands[0] == 0; };
  const auto sums = static_cast<size_t>(std::ranges::find_if(formula.terms, is_sums) - formula.terms.begin());
  const std::optional<size_t> reader = only_reader(formula, sums);
  if (!reader) return std::nullopt;
  Term& step = formula.terms[*reader];
  const bool is_swapped = step.operands[0] != sums;
  if (is_swapped && step.mode != Mode::ADD && step.mode != Mode::MUL) return std::nullopt;
  const std::optional<Link> link =
      step.mode == Mode::RELU ? Link{Link::Action::kAtLeast}
                              : make_link(step.mode, formula.terms[step.operands[is_swapped ? 0 : 1]]);
  if (link) {
    step = formula.terms[sums];
    formula = without_dead_terms(formula);
  }
  return link;
}

}  // namespace

Epilogue::Epilogue(const std::optional<Formula>& formula, bool has_bias, std::span<const VarType> operands) {
  Formula rest = streamlined(join_bias(formula, has_bias), operands, 1);
  whole_ = Interpreter(rest);
  while (const std::optional<Link> link = take_link(rest)) links_.push_back(*link);
  after_links_ = Interpreter(rest);
  has_only_links_ = rest.terms.size() == 1 && !is_operand(rest.terms[0]);
}

Epilogue::Route Epilogue::route(const LoopAxis& columns) const {
  const auto is_dense = [&](size_t slot) { return columns.strides[slot] == kFloatBytes; };
  const auto is_loadable = [&](const Link& link) {
    return link.slot == Link::kConstant || is_dense(link.slot);
  };
  if (!std::ranges::all_of(links_, is_loadable)) return {{}, &whole_};
  return {links_, has_only_links_ && is_dense(0) ? nullptr : &after_links_};
}

void Epilogue::Route::finish(const Block& results, const Destination& spare) const {
  if (!rest) return;
  Block block = results;
  block.origin[kSumsSlot] = reinterpret_cast<std::byte*>(spare.data);
  block.rows.strides[kSumsSlot] = spare.row_stride * kFloatBytes;
  block.columns.strides[kSumsSlot] = kFloatBytes;
  rest->run(block);
}

}  // namespace inlay::cpu
