#include "inlay/core/dim_table.h"

#include <algorithm>
#include <map>

#include "dim_form.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/fail.h"

namespace inlay {
namespace {

using Kind = DimExpression::Kind;

constexpr std::pair<Atom::Kind, Kind> kAtomKinds[] = {{Atom::Kind::kSymbol, Kind::kSymbol},
                                                      {Atom::Kind::kFloorDiv, Kind::kFloorDiv},
                                                      {Atom::Kind::kMin, Kind::kMin},
                                                      {Atom::Kind::kMax, Kind::kMax},
                                                      {Atom::Kind::kBroadcast, Kind::kBroadcast},
                                                      {Atom::Kind::kGroup, Kind::kGroup}};

// Above what inference lets through, and far below what would overflow the stack.
constexpr size_t kMostDepth = 4096;

struct AtomBefore {
  bool operator()(const AtomPtr& a, const AtomPtr& b) const { return DimForm::compare(a, b) < 0; }
};

}  // namespace

struct DimTableWriter::State {
  uint32_t append(DimExpression expression) {
    expressions.push_back(std::move(expression));
    return static_cast<uint32_t>(expressions.size());
  }

  DimRef add(const Dim& dim) {
    if (dim.is_constant()) return {dim.value()};
    std::vector<DimExpression::Term> terms;
    for (const Term& term : DimForm::terms(dim)) {
      terms.push_back({term.coefficient});
      for (const AtomPtr& factor : term.factors) terms.back().factors.push_back(add(factor));
    }
    const auto [entry, is_new] = sums.try_emplace(terms);
    if (is_new)
      entry->second =
          append({.kind = dim.is_unknown() ? Kind::kUnknown : Kind::kSum, .terms = std::move(terms)});
    return {DimForm::constant(dim), entry->second};
  }

  uint32_t add(const AtomPtr& atom) {
    if (const auto known = atoms.find(atom); known != atoms.end()) return known->second;
    const Kind kind = std::ranges::find(kAtomKinds, atom->kind, &std::pair<Atom::Kind, Kind>::first)->second;
    const Interval values = kind == Kind::kSymbol ? atom->range : Interval{0, 0};
    const uint32_t number = append(
        {kind, atom->name, values.high, add(atom->left), add(atom->right), {}, values.low, atom->multiple});
    return atoms[atom] = number;
  }

  std::vector<DimExpression> expressions;
  std::map<std::vector<DimExpression::Term>, uint32_t> sums;
  std::map<AtomPtr, uint32_t, AtomBefore> atoms;
};

DimTableWriter::DimTableWriter() : state_(std::make_unique<State>()) {}
DimTableWriter::~DimTableWriter() = default;
DimRef DimTableWriter::add(const Dim& dim) { return state_->add(dim); }
const std::vector<DimExpression>& DimTableWriter::expressions() const { return state_->expressions; }

Dim DimTableReader::at(DimRef ref) const {
  if (ref.expression > expressions_.size()) fail("a dim refers to an expression that comes later");
  return ref.expression == 0 ? Dim(ref.constant) : expressions_[ref.expression - 1] + ref.constant;
}

void DimTableReader::append(const DimExpression& expression) {
  const auto* const atom =
      std::ranges::find(kAtomKinds, expression.kind, &std::pair<Atom::Kind, Kind>::second);
  Dim dim = Dim::unknown();
  if (expression.kind == Kind::kSymbol) {
    if (expression.most < 0) fail("dim '{}' has a negative bound", expression.name);
    dim = make_symbol(expression.name, {expression.least, expression.most}, expression.multiple);
  } else if (atom != std::end(kAtomKinds)) {
    const Dim left = at(expression.left);
    const Dim right = at(expression.right);
    const bool divides_by_no_positive =
        expression.kind == Kind::kFloorDiv && right.is_constant() && right.value() <= 0;
    if (left.is_unknown() || right.is_unknown() || divides_by_no_positive)
      fail("a dim has an operand that makes no sense");
    dim = DimForm::of(
        {atom->first, {}, left, right, range_of_operation(atom->first, range_of(left), range_of(right))});
  } else if (expression.kind == Kind::kSum) {
    std::vector<Term> terms;
    for (const auto& [coefficient, factors] : expression.terms) {
      terms.push_back({coefficient});
      for (const uint32_t number : factors) {
        const Dim factor = at({0, number});
        if (!DimForm::sole_atom(factor)) fail("a factor of a dim is a sum");
        terms.back().factors.push_back(DimForm::terms(factor)[0].factors[0]);
      }
      std::ranges::sort(terms.back().factors, AtomBefore());
    }
    dim = DimForm::sum(0, std::move(terms));
  } else if (expression.kind != Kind::kUnknown) {
    fail<Unsupported>("inlay lacks the kind {} of a dim's expression", static_cast<int>(expression.kind));
  }
  if (DimForm::depth(dim) > kMostDepth) fail("a dim is nested too deeply");
  expressions_.push_back(std::move(dim));
}

}  // namespace inlay
