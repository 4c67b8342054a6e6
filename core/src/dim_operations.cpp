// The operations that make atoms, each with the simplifications that keep equal extents equal in form.

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "checked_math.h"
#include "dim_form.h"
#include "dim_sharing.h"
#include "inlay/core/dim_analysis.h"

namespace inlay {
namespace {

using Kind = Atom::Kind;

// Two divisions become one up to this divisor, which keeps the coefficients far from overflow.
constexpr int64_t kMaxComposedDivisor = int64_t{1} << 31;

// The quotient of `coefficient * atom + constant`, where it has a simpler form than a division.
std::optional<Dim> divide_one_atom(const Dim& dividend, int64_t divisor) {
  if (DimForm::factor_count(dividend) != 1) return std::nullopt;
  const Term& term = DimForm::terms(dividend).front();
  const Atom& atom = *term.factors[0];
  // Any function of an atom with two values is linear in it.
  if (atom.range.low == 0 && atom.range.high == 1) {
    const int64_t constant = DimForm::constant(dividend);
    const Dim at_zero = floor_quotient(constant, divisor);
    const Dim at_one = floor_quotient(checked_add(constant, term.coefficient), divisor);
    return at_zero + (at_one - at_zero) * DimForm::sum(0, {{1, term.factors}});
  }
  // Division is monotonic, so a clamp can move outside it, to merge with the next clamp.
  const std::optional<Branches> clamp = atom.shared ? std::nullopt : branches_of(dividend);
  if (!clamp || !(clamp->first.is_constant() || clamp->second.is_constant())) return std::nullopt;
  return extremum(clamp->kind, floor_div(clamp->first, divisor), floor_div(clamp->second, divisor));
}

Dim divide_by_positive(const Dim& dividend, int64_t divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  int64_t common = divisor;
  for (const Term& term : DimForm::terms(dividend)) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient % divisor);
    }
  }
  const int64_t constant = DimForm::constant(dividend);
  Dim quotient = DimForm::sum(floor_quotient(constant, divisor), std::move(whole));
  if (rest.empty()) return quotient;

  for (Term& term : rest) term.coefficient /= common;
  const int64_t leftover = constant % divisor + (constant % divisor < 0 ? divisor : 0);
  const Dim remainder = DimForm::sum(leftover / common, rest);
  divisor /= common;
  if (const std::optional<Dim> simpler = divide_one_atom(remainder, divisor)) return quotient + *simpler;
  // floor((floor(x / a) + y) / b) is floor((x + a * y) / (a * b)): strided layers compose to one division.
  for (const Term& term : rest) {
    const Atom& inner = *term.factors[0];
    if (term.coefficient != 1 || term.factors.size() != 1) continue;
    if (inner.kind != Kind::kFloorDiv || !inner.right.is_constant()) continue;
    if (inner.right.value() > kMaxComposedDivisor / divisor) continue;
    const Dim others = remainder - DimForm::sum(0, {term});
    return quotient + floor_div(inner.left + inner.right * others, inner.right * divisor);
  }
  return quotient + make_operation(Kind::kFloorDiv, remainder, divisor);
}

// Polynomial long division; absent unless it leaves no remainder.
std::optional<Dim> divide_exactly(Dim dividend, const Dim& divisor) {
  const auto before = [](const AtomPtr& a, const AtomPtr& b) { return DimForm::compare(a, b) < 0; };
  const Term& lead = DimForm::terms(divisor).front();
  Dim quotient = 0;
  while (dividend != 0) {
    if (DimForm::terms(dividend).empty()) return std::nullopt;
    const Term& top = DimForm::terms(dividend).front();
    Term part{floor_quotient(top.coefficient, lead.coefficient), {}};
    if (checked_mul(part.coefficient, lead.coefficient) != top.coefficient) return std::nullopt;
    if (!std::ranges::includes(top.factors, lead.factors, before)) return std::nullopt;
    std::ranges::set_difference(top.factors, lead.factors, std::back_inserter(part.factors), before);
    const Dim step = DimForm::sum(0, {std::move(part)});
    quotient = quotient + step;
    dividend = dividend - step * divisor;
  }
  return quotient;
}

// Whether broadcasting `whole` with `part` once more changes nothing.
bool absorbs(const Dim& whole, const Dim& part) {
  if (whole == part) return true;
  const Atom* atom = DimForm::sole_atom(whole);
  if (!atom || atom->kind != Kind::kBroadcast) return false;
  if (atom->shared) return atom->left == part || atom->right == part;
  return absorbs(atom->left, part) || absorbs(atom->right, part);
}

// As with `n + 2`, or with the `2 * n` of an upsampling.
bool is_never_one(const Dim& dim) {
  if (dim.is_unknown()) return false;
  if (range_of(dim).low > 1) return true;
  int64_t common = 0;
  for (const Term& term : DimForm::terms(dim)) {
    if (term.coefficient < -Interval::kInfinity) return false;
    common = std::gcd(common, term.coefficient);
  }
  return common > 1 && (DimForm::constant(dim) % common - 1) % common != 0;
}

class Substitution {
 public:
  explicit Substitution(const std::function<Dim(const std::string&)>& replace) : replace_(replace) {}

  Dim apply(const Dim& dim) {
    if (dim.is_unknown()) return dim;
    Dim result = DimForm::constant(dim);
    for (const Term& term : DimForm::terms(dim)) {
      Dim value = term.coefficient;
      for (const AtomPtr& factor : term.factors) value = value * apply(factor);
      result = result + value;
    }
    return result;
  }

 private:
  bool is_unchanged(const Atom& symbol) const {
    const Dim replacement = replace_(symbol.name);
    const Atom* atom = DimForm::sole_atom(replacement);
    return atom && atom->kind == Kind::kSymbol && is_same_symbol(*atom, symbol);
  }

  Dim apply(const AtomPtr& atom) {
    if (!atom->shared) return rebuild(*atom);
    if (std::ranges::all_of(atom->shared->symbols, [&](const AtomPtr& s) { return is_unchanged(*s); }))
      return DimForm::sum(0, {{1, {atom}}});
    visit_shared(
        *atom, [&](const Atom& part) { return rebuilt_.contains(&part); },
        [&](const Atom& part) { rebuilt_.emplace(&part, rebuild(part)); });
    return rebuilt_.at(atom.get());
  }

  Dim rebuild(const Atom& atom) {
    if (atom.kind == Kind::kSymbol) return replace_(atom.name);
    const Dim left = apply(atom.left);
    const Dim right = apply(atom.right);
    switch (atom.kind) {
      case Kind::kFloorDiv: return floor_div_or_zero(left, right);
      case Kind::kBroadcast: return broadcast_extent(left, right);
      case Kind::kGroup: return make_operation(Kind::kGroup, left, right);
      default: return extremum(atom.kind, left, right);
    }
  }

  const std::function<Dim(const std::string&)>& replace_;
  std::unordered_map<const Atom*, Dim> rebuilt_;
};

}  // namespace

Dim make_operation(Kind kind, Dim left, Dim right) {
  if (left.is_unknown() || right.is_unknown()) return Dim::unknown();
  const bool commutes = kind != Kind::kFloorDiv && kind != Kind::kGroup;
  if (commutes && DimForm::compare(right, left) < 0) std::swap(left, right);
  const Interval range = range_of_operation(kind, range_of(left), range_of(right));
  if (range.low == range.high && range.low > -Interval::kInfinity && range.high < Interval::kInfinity)
    return range.low;
  return DimForm::of({kind, {}, std::move(left), std::move(right), range});
}

Dim make_symbol(std::string name, Interval range, int64_t multiple) {
  return DimForm::of({Kind::kSymbol, std::move(name), {}, {}, range, {}, multiple});
}

bool is_same_symbol(const Atom& a, const Atom& b) {
  return a.name == b.name && a.range.low == b.range.low && a.range.high == b.range.high &&
         a.multiple == b.multiple;
}

Dim bounded_symbol(std::string name, int64_t most, int64_t least, int64_t multiple) {
  const Interval range{ceil_div(least, multiple).value() * multiple, most - most % multiple};
  if (range.low > 0 && range.low == range.high) return range.low;
  const Dim symbol = make_symbol(std::move(name), range, multiple);
  return multiple == 1 ? symbol : make_operation(Kind::kFloorDiv, symbol, multiple) * multiple;
}

Dim at_bounds(const Dim& dim) {
  std::vector<AtomPtr> symbols;
  collect_symbol_atoms(dim, symbols);
  DimValues bounds;
  for (const AtomPtr& symbol : symbols) {
    if (symbol->range.high < Interval::kInfinity) bounds.set(symbol->name, symbol->range.high);
  }
  // Shared atoms remember their values, where a substitution would rebuild a whole chain for each link.
  const auto is_bounded = [&](const AtomPtr& symbol) { return bounds.find(symbol->name).has_value(); };
  if (!dim.is_unknown() && std::ranges::all_of(symbols, is_bounded)) return dim.evaluate(bounds);
  return substitute(dim, [&](const std::string& name) {
    const std::optional<int64_t> most = bounds.find(name);
    return most ? Dim(*most) : Dim::symbol(name);
  });
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) fail("{} is divided by zero", a.to_string());
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (b.is_constant()) {
    if (a.is_constant()) return floor_quotient(a.value(), b.value());
    return b.value() > 0 ? divide_by_positive(a, b.value()) : divide_by_positive(-a, (-b).value());
  }
  const std::optional<Dim> exact = divide_exactly(a, b);
  return exact ? *exact : make_operation(Kind::kFloorDiv, a, b);
}

Dim floor_div_or_zero(const Dim& a, const Dim& b) {
  if (b == 0) return 0;
  if (b.is_constant() || a.is_unknown() || b.is_unknown()) return floor_div(a, b);
  const std::optional<Dim> exact = divide_exactly(a, b);
  return exact ? *exact * min(max(b, -b), 1) : make_operation(Kind::kFloorDiv, a, b);
}

Dim ceil_div(const Dim& a, const Dim& b) {
  if (b.is_constant() && b.value() > 0 && !a.is_constant()) return floor_div(a + b - 1, b);
  return -floor_div(-a, b);
}

Dim broadcast_extent(const Dim& a, const Dim& b) {
  if (a == 1) return b;
  if (b == 1 || a.is_constant() || absorbs(a, b)) return a;
  if (b.is_constant() || absorbs(b, a)) return b;
  if (is_never_one(a)) return a;
  if (is_never_one(b)) return b;
  // No run has a negative extent, so a window's `n - 2` is a crop's `max(n - 2, 0)`.
  if (provably_at_least(max(a, 0), b) && provably_at_least(max(b, 0), a)) return a;
  return make_operation(Kind::kBroadcast, a, b);
}

Dim substitute(const Dim& dim, const std::function<Dim(const std::string&)>& replace) {
  return Substitution(replace).apply(dim);
}

void collect_symbol_atoms(const Dim& dim, std::vector<AtomPtr>& symbols) {
  const auto add = [&](const AtomPtr& symbol) {
    if (std::ranges::find(symbols, symbol->name, &Atom::name) == symbols.end()) symbols.push_back(symbol);
  };
  for (const Term& term : DimForm::terms(dim)) {
    for (const AtomPtr& factor : term.factors) {
      if (factor->kind == Kind::kSymbol) {
        add(factor);
      } else if (factor->shared) {
        std::ranges::for_each(factor->shared->symbols, add);
      } else {
        collect_symbol_atoms(factor->left, symbols);
        collect_symbol_atoms(factor->right, symbols);
      }
    }
  }
}

void collect_symbols(const Dim& dim, std::set<std::string>& symbols) {
  std::vector<AtomPtr> atoms;
  collect_symbol_atoms(dim, atoms);
  for (const AtomPtr& atom : atoms) symbols.insert(atom->name);
}

std::optional<std::pair<int64_t, Dim>> as_linear(const Dim& dim, const std::string& symbol) {
  for (const Term& term : DimForm::terms(dim)) {
    if (term.factors.size() != 1 || term.factors[0]->kind != Kind::kSymbol) continue;
    if (term.factors[0]->name != symbol) continue;
    const Dim rest = dim - DimForm::sum(0, {term});
    std::set<std::string> others;
    collect_symbols(rest, others);
    if (!others.contains(symbol)) return std::pair(term.coefficient, rest);
  }
  return std::nullopt;
}

bool all_constant(std::span<const Dim> dims) { return std::ranges::all_of(dims, &Dim::is_constant); }
bool any_unknown(std::span<const Dim> dims) { return std::ranges::any_of(dims, &Dim::is_unknown); }

Dims to_dims(const TensorShape& shape) { return {shape.shape, shape.shape + shape.ndim}; }

TensorShape evaluate_shape(std::span<const Dim> dims, const DimValues& values) {
  if (dims.size() > TensorShape::MAX_NDIM) {
    fail("rank {} is above the limit of {}", dims.size(), TensorShape::MAX_NDIM);
  }
  TensorShape shape;
  for (const Dim& dim : dims) {
    const int64_t extent = dim.evaluate(values);
    if (extent < 0) fail("axis {} has the negative extent {}", shape.ndim, extent);
    shape[shape.ndim++] = static_cast<size_t>(extent);
  }
  return shape;
}

}  // namespace inlay
