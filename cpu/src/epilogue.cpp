#include "epilogue.h"

#include <algorithm>
#include <cmath>

namespace inlay::cpu {
namespace {

using opr::Formula;
using opr::Mode;
using Term = Formula::Term;
using Kind = Term::Kind;

constexpr size_t kSumsSlot = 1;
constexpr ptrdiff_t kFloatBytes = sizeof(float);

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

// Follows the result back to the sums, if each term on the way is a link.
std::optional<std::vector<Link>> as_chain(const Formula& formula) {
  std::vector<Link> links;
  const Term* term = &formula.terms.back();
  while (term->kind == Kind::kApply) {
    const Term* earlier = &formula.terms[term->operands[0]];
    const Term* operand = &formula.terms[term->operands[1]];
    if ((term->mode == Mode::ADD || term->mode == Mode::MUL) && is_operand(*earlier))
      std::swap(earlier, operand);
    const std::optional<Link> link =
        term->mode == Mode::RELU ? Link{Link::Action::kAtLeast} : make_link(term->mode, *operand);
    if (!link) return std::nullopt;
    links.insert(links.begin(), *link);
    term = earlier;
  }
  return is_operand(*term) ? std::nullopt : std::optional(links);
}

}  // namespace

Epilogue::Epilogue(const std::optional<Formula>& formula, bool has_bias, std::span<const VarType> operands) {
  const Formula whole = inline_scalars(join_bias(formula, has_bias), operands, 1);
  interpreter_ = Interpreter(whole);
  if (std::optional<std::vector<Link>> chain = as_chain(whole)) {
    links_ = std::move(*chain);
    is_chain_ = true;
  }
}

bool Epilogue::fits_registers(const LoopAxis& columns) const {
  const auto is_dense = [&](size_t slot) { return columns.strides[slot] == kFloatBytes; };
  return is_chain_ && is_dense(0) && std::ranges::all_of(links_, is_dense, &Link::slot);
}

void Epilogue::finish(Block results, float* sums, int64_t sums_per_row) const {
  results.origin[kSumsSlot] = reinterpret_cast<std::byte*>(sums);
  results.rows.strides[kSumsSlot] = sums_per_row * kFloatBytes;
  results.columns.strides[kSumsSlot] = kFloatBytes;
  interpreter_.run(results);
}

Block block_of_sums(float* sums, int64_t sums_per_row) {
  return {.origin = {reinterpret_cast<std::byte*>(sums)}, .rows = {.strides = {sums_per_row * kFloatBytes}}};
}

}  // namespace inlay::cpu
