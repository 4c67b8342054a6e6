// The normal form, its polynomial arithmetic, evaluation and printing.

#include "inlay/core/dim.h"

#include <algorithm>
#include <numeric>

#include "checked_math.h"
#include "dim_form.h"
#include "dim_sharing.h"
#include "inlay/core/dim_analysis.h"

namespace inlay {
namespace {

// An operation on more atoms than this is shared, which bounds the time and depth of a walk over a tree.
constexpr size_t kMaxUnsharedWeight = 32;

bool atom_before(const AtomPtr& a, const AtomPtr& b) { return DimForm::compare(a, b) < 0; }

// Graded lexicographic order, which multiplication preserves, as long division needs.
std::strong_ordering compare_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return b.factors.size() <=> a.factors.size();
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const auto order = DimForm::compare(a.factors[i], b.factors[i]); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

std::vector<Term> terms_with_constant(const Dim& dim) {
  std::vector<Term> terms(DimForm::terms(dim).begin(), DimForm::terms(dim).end());
  terms.push_back({DimForm::constant(dim), {}});
  return terms;
}

int64_t compute_atom(const Atom& atom, const DimValues& values) {
  if (atom.kind == Atom::Kind::kSymbol) {
    const std::optional<int64_t> value = values.find(atom.name);
    if (!value) fail("dim '{}' has no value", atom.name);
    return *value;
  }
  const int64_t left = atom.left.evaluate(values);
  const int64_t right = atom.right.evaluate(values);
  switch (atom.kind) {
    case Atom::Kind::kFloorDiv: return floor_quotient(left, right);
    case Atom::Kind::kMin: return std::min(left, right);
    case Atom::Kind::kMax: return std::max(left, right);
    case Atom::Kind::kGroup: return left;
    default: return left == 1 ? right : left;
  }
}

int64_t evaluate_atom(const Atom& atom, const DimValues& values) {
  if (!atom.shared) return compute_atom(atom, values);
  const auto extend_key = [&](const Atom& symbol, MemoKey& key) {
    key.push_back(compute_atom(symbol, values));
  };
  const auto compute = [&](const Atom& part) {
    const int64_t value = compute_atom(part, values);
    return Interval{value, value};
  };
  return memoized(atom, &SharedAtom::values, extend_key, compute).low;
}

/// The symbol that `atom` divides by a constant, if that never leaves a remainder.
const Atom* exact_dividend(const Atom& atom) {
  if (atom.kind != Atom::Kind::kFloorDiv || !atom.right.is_constant()) return nullptr;
  const Atom* const symbol = DimForm::sole_atom(atom.left);
  return symbol && symbol->multiple > 1 && symbol->multiple % atom.right.value() == 0 ? symbol : nullptr;
}

std::string operand_text(const Dim& dim) {
  const std::string text = dim.to_string();
  if (dim.is_constant()) return text;
  const Atom* const first = dim.is_unknown() ? nullptr : DimForm::terms(dim)[0].factors[0].get();
  const Atom* const symbol = first ? exact_dividend(*first) : nullptr;
  const bool is_one_word = symbol ? text == symbol->name : DimForm::sole_atom(dim) != nullptr;
  return is_one_word ? text : "(" + text + ")";
}

std::string atom_text(const Atom& atom) {
  if (atom.kind == Atom::Kind::kSymbol) return atom.name;
  if (atom.shared) {
    std::string symbols;
    for (const AtomPtr& symbol : atom.shared->symbols)
      symbols += (symbols.empty() ? "" : ", ") + symbol->name;
    return fmt::format("expr_{:016x}({})", atom.shared->id, symbols);
  }
  if (atom.kind == Atom::Kind::kGroup) return "(" + atom.left.to_string() + ")";
  if (atom.kind == Atom::Kind::kFloorDiv) {
    return fmt::format("floor({}/{})", operand_text(atom.left), operand_text(atom.right));
  }
  const char* name = atom.kind == Atom::Kind::kMin   ? "min"
                     : atom.kind == Atom::Kind::kMax ? "max"
                                                     : "broadcast";
  return fmt::format("{}({}, {})", name, atom.left.to_string(), atom.right.to_string());
}

void append_term(std::string& text, const Term& term) {
  const bool negative = term.coefficient < 0;
  text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
  const auto coefficient = static_cast<uint64_t>(term.coefficient);
  uint64_t magnitude = negative ? 0 - coefficient : coefficient;
  // For a multiple of 32, `16*floor(n/32)` reads `n/2`.
  std::string factors;
  uint64_t divisor = 1;
  for (const AtomPtr& factor : term.factors) {
    const Atom* const symbol = exact_dividend(*factor);
    uint64_t joint = 0;
    const bool joins = symbol && !__builtin_mul_overflow(divisor, factor->right.value(), &joint);
    factors += "*" + (joins ? symbol->name : atom_text(*factor));
    if (joins) divisor = joint;
  }
  const uint64_t common = std::gcd(magnitude, divisor);
  magnitude /= common;
  text += magnitude == 1 && !factors.empty() ? factors.substr(1) : std::to_string(magnitude) + factors;
  if (divisor != common) text += fmt::format("/{}", divisor / common);
}

}  // namespace

void DimValues::set(std::string_view name, int64_t value) {
  const auto entry =
      std::ranges::find(values_, name, [](const auto& e) { return std::string_view(e.first); });
  if (entry == values_.end()) {
    values_.emplace_back(name, value);
  } else {
    entry->second = value;
  }
}

std::optional<int64_t> DimValues::find(std::string_view name) const {
  for (const auto& [symbol, value] : values_) {
    if (symbol == name) return value;
  }
  return std::nullopt;
}

std::span<const Term> DimForm::terms(const Dim& dim) {
  return dim.terms_ ? std::span<const Term>(dim.terms_->list) : std::span<const Term>();
}

Dim DimForm::sum(int64_t constant, std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  Dim::Terms merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = checked_add(constant, term.coefficient);
    } else if (!merged.list.empty() && compare_factors(merged.list.back(), term) == 0) {
      merged.list.back().coefficient = checked_add(merged.list.back().coefficient, term.coefficient);
    } else {
      merged.list.push_back(std::move(term));
    }
  }
  std::erase_if(merged.list, [](const Term& term) { return term.coefficient == 0; });
  for (const Term& term : merged.list) {
    merged.factor_count += term.factors.size();
    for (const AtomPtr& atom : term.factors) {
      merged.weight += atom->shared ? 1 : 1 + weight(atom->left) + weight(atom->right);
      if (atom->shared) merged.depth = std::max(merged.depth, atom->shared->depth);
    }
  }
  if (merged.factor_count > kMaxFactors) return Dim::unknown();
  Dim dim = constant;
  if (!merged.list.empty()) dim.terms_ = std::make_shared<const Dim::Terms>(std::move(merged));
  return dim;
}

Dim DimForm::of(Atom atom) {
  const bool is_large =
      weight(atom.left) + weight(atom.right) > kMaxUnsharedWeight || depth(atom.left) + depth(atom.right) > 0;
  return sum(0, {{1, {is_large ? share(std::move(atom)) : std::make_shared<const Atom>(std::move(atom))}}});
}

const Atom* DimForm::sole_atom(const Dim& dim) {
  const std::span<const Term> list = terms(dim);
  const bool sole = dim.constant_ == 0 && list.size() == 1 && list[0].coefficient == 1;
  return sole && list[0].factors.size() == 1 ? list[0].factors[0].get() : nullptr;
}

std::strong_ordering DimForm::compare(const Dim& a, const Dim& b) {
  if (a.terms_ != b.terms_) {
    const std::span<const Term> left = terms(a);
    const std::span<const Term> right = terms(b);
    if (left.size() != right.size()) return right.size() <=> left.size();
    for (size_t i = 0; i < left.size(); ++i) {
      if (const auto order = compare_factors(left[i], right[i]); order != 0) return order;
      if (left[i].coefficient != right[i].coefficient) return left[i].coefficient <=> right[i].coefficient;
    }
  }
  return a.constant_ <=> b.constant_;
}

std::strong_ordering DimForm::compare(const AtomPtr& a, const AtomPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->kind == Atom::Kind::kSymbol) return a->name <=> b->name;
  if (a->shared && b->shared) return a->shared->id <=> b->shared->id;
  if (a->shared || b->shared) return a->shared ? std::strong_ordering::greater : std::strong_ordering::less;
  const auto order = compare(a->left, b->left);
  return order != 0 ? order : compare(a->right, b->right);
}

Dim Dim::symbol(std::string name) { return bounded_symbol(std::move(name), Interval::kInfinity); }

Dim Dim::unknown() {
  static const auto kNoTerms = std::make_shared<const Terms>();
  Dim dim;
  dim.terms_ = kNoTerms;
  return dim;
}

bool Dim::is_unknown() const { return terms_ && terms_->list.empty(); }

int64_t Dim::value() const {
  if (terms_) fail("the extent {} is not a constant", to_string());
  return constant_;
}

int64_t Dim::evaluate(const DimValues& values) const {
  if (!terms_) return constant_;
  if (is_unknown()) fail("an extent depends on data, and is not known before the run");
  int64_t total = constant_;
  for (const Term& term : terms_->list) {
    int64_t value = term.coefficient;
    for (const AtomPtr& factor : term.factors) value = checked_mul(value, evaluate_atom(*factor, values));
    total = checked_add(total, value);
  }
  return total;
}

std::string Dim::to_string() const {
  if (is_unknown()) return "?";
  std::string text;
  for (const Term& term : DimForm::terms(*this)) append_term(text, term);
  if (constant_ != 0 || text.empty()) append_term(text, {constant_, {}});
  return text;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.constant_ == b.constant_;
  return !a.is_unknown() && !b.is_unknown() && DimForm::compare(a, b) == 0;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (a.is_constant() || b.is_constant()) {
    Dim sum = a.is_constant() ? b : a;
    sum.constant_ = checked_add(a.constant_, b.constant_);
    return sum;
  }
  std::vector<Term> terms = terms_with_constant(a);
  terms.insert(terms.end(), b.terms_->list.begin(), b.terms_->list.end());
  return DimForm::sum(b.constant_, std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(a.constant_, b.constant_);
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  std::vector<Term> terms;
  const std::vector<Term> right_terms = terms_with_constant(b);
  for (const Term& left : terms_with_constant(a)) {
    for (const Term& right : right_terms) {
      Term term{checked_mul(left.coefficient, right.coefficient), {}};
      if (term.coefficient == 0) continue;
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), atom_before);
      terms.push_back(std::move(term));
    }
  }
  return DimForm::sum(0, std::move(terms));
}

Dim product(std::span<const Dim> dims) {
  // A zero comes first, so that an empty tensor's other extents cannot overflow.
  if (std::ranges::any_of(dims, [](const Dim& dim) { return dim == 0; })) return 0;
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const Dim& dim : dims) text += (text.empty() ? "" : ", ") + dim.to_string();
  return "(" + text + ")";
}

}  // namespace inlay
