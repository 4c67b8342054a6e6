// Interval arithmetic on dims, and the proofs and bounds built on it.

#include <algorithm>
#include <numeric>
#include <queue>

#include "checked_math.h"
#include "dim_form.h"
#include "dim_sharing.h"
#include "inlay/core/dim_analysis.h"

namespace inlay {
namespace {

using Kind = Atom::Kind;
constexpr int64_t kInfinity = Interval::kInfinity;
constexpr int kMaxCaseSplits = 4;
// Counted in steps, not seconds, so that a bound is the same on every machine.
constexpr int kMaxBoxSplits = 2000;
// More boxes overflow the memos of shared atoms, so the search goes on only while its bound is far off.
constexpr int kSharedBoxSplits = 128;

bool is_infinite(int64_t end) { return end >= kInfinity || end <= -kInfinity; }

int64_t saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -kInfinity, kInfinity));
}

Interval operator+(Interval a, Interval b) {
  return {a.low <= -kInfinity || b.low <= -kInfinity ? -kInfinity : saturate(__int128{a.low} + b.low),
          a.high == kInfinity || b.high == kInfinity ? kInfinity : saturate(__int128{a.high} + b.high)};
}

Interval range_of_quotient(Interval dividend, Interval divisor) {
  if (divisor.low < 0) {
    const Interval minus{-1, -1};
    const Interval below = range_of_quotient(
        dividend * minus, Interval{divisor.low, std::min<int64_t>(divisor.high, -1)} * minus);
    if (divisor.high < 0) return below;
    const Interval above = range_of_quotient(dividend, {0, divisor.high});
    return {std::min(below.low, above.low), std::max(below.high, above.high)};
  }
  if (divisor.high == 0) return {0, 0};
  const int64_t least_divisor = std::max<int64_t>(divisor.low, 1);
  const int64_t most_divisor = std::max<int64_t>(divisor.high, 1);
  const auto divide = [](int64_t end, int64_t by) {
    return is_infinite(end) ? end : floor_quotient(end, by);
  };
  Interval range{divide(dividend.low, dividend.low < 0 ? least_divisor : most_divisor),
                 divide(dividend.high, dividend.high < 0 ? most_divisor : least_divisor)};
  if (divisor.low == 0) range = {std::min<int64_t>(range.low, 0), std::max<int64_t>(range.high, 0)};
  return range;
}

Interval range_of_symbol(const Atom& symbol, const SymbolRanges& narrowed) {
  for (const auto& [name, range] : narrowed) {
    if (name == symbol.name) return range;
  }
  return symbol.range;
}

Interval range_of_atom(const Atom& atom, const SymbolRanges& narrowed) {
  if (narrowed.empty()) return atom.range;
  if (atom.kind == Kind::kSymbol) return range_of_symbol(atom, narrowed);
  const auto compute = [&](const Atom& part) {
    return range_of_operation(part.kind, range_of(part.left, narrowed), range_of(part.right, narrowed));
  };
  if (!atom.shared) return compute(atom);
  const auto extend_key = [&](const Atom& symbol, MemoKey& key) {
    const Interval range = range_of_symbol(symbol, narrowed);
    key.insert(key.end(), {range.low, range.high});
  };
  return memoized(atom, &SharedAtom::ranges, extend_key, compute);
}

bool provably_not_negative(const Dim& dim, int splits);

// Tries to prove `others + coefficient * atom >= 0` by replacing the atom with its operands.
bool provable_by_cases(const Dim& others, int64_t coefficient, const Atom& atom, int splits) {
  const auto holds_with = [&](const Dim& operand) {
    return provably_not_negative(others + operand * coefficient, splits - 1);
  };
  if (atom.kind == Kind::kSymbol) return false;
  if (atom.kind == Kind::kGroup) return holds_with(atom.left);
  if (atom.kind == Kind::kFloorDiv) {
    if (!atom.right.is_constant()) return false;
    // divisor * floor(x / divisor) lies in [x - divisor + 1, x], and the sum is a whole number.
    const Dim worst = coefficient < 0 ? atom.left : atom.left - atom.right + 1;
    return provably_not_negative(others * atom.right + worst * coefficient + atom.right - 1, splits - 1);
  }
  const bool either_will_do = atom.kind == (coefficient > 0 ? Kind::kMax : Kind::kMin);
  return either_will_do ? holds_with(atom.left) || holds_with(atom.right)
                        : holds_with(atom.left) && holds_with(atom.right);
}

bool provably_not_negative(const Dim& dim, int splits) {
  const Interval range = range_of(dim);
  if (range.low >= 0) return true;
  if (range.high < 0 || splits == 0) return false;
  int tries = 2;
  for (const Term& term : DimForm::terms(dim)) {
    if (term.factors.size() != 1 || term.factors[0]->kind == Kind::kSymbol) continue;
    if (provable_by_cases(dim - DimForm::sum(0, {term}), term.coefficient, *term.factors[0], splits))
      return true;
    if (--tries == 0) break;
  }
  return false;
}

// Most claims that are false fail at a corner, which is far cheaper to try than a proof by cases.
bool is_negative_at_a_corner(const Dim& dim) {
  constexpr int64_t kLarge = 1 << 16;
  SymbolRanges corner;
  collect_ranges(dim, corner);
  SymbolRanges lowest = corner;
  for (auto& [name, range] : corner) range.low = range.high = range.high == kInfinity ? kLarge : range.high;
  if (range_of(dim, corner).high < 0) return true;
  for (auto& [name, range] : lowest) range.high = range.low;
  return range_of(dim, lowest).high < 0;
}

bool has_shared_atoms(std::span<const Dim> dims) {
  return std::ranges::any_of(dims, [](const Dim& dim) { return DimForm::depth(dim) > 0; });
}

int64_t bound_of_product(std::span<const Dim> factors, const SymbolRanges& box) {
  Interval total{0, 1};
  for (const Dim& factor : factors)
    total = total * Interval{0, std::max<int64_t>(range_of(factor, box).high, 0)};
  return total.high;
}

// Branch and bound: halves the box with the highest bound until one of its corners reaches that bound.
// The highest bound among the open boxes is safe whenever the search stops.
int64_t tighten(std::span<const Dim> factors, SymbolRanges whole) {
  using Box = std::pair<int64_t, SymbolRanges>;
  const auto lower = [](const Box& a, const Box& b) { return a.first < b.first; };
  const auto width = [](const auto& entry) {
    return entry.second.high == kInfinity ? 0 : entry.second.high - entry.second.low;
  };
  std::priority_queue<Box, std::vector<Box>, decltype(lower)> open;
  open.emplace(bound_of_product(factors, whole), std::move(whole));
  int64_t reached = 0;
  for (int split = 0; split < kMaxBoxSplits; ++split) {
    auto [bound, box] = open.top();
    SymbolRanges corner = box;
    for (auto& [name, range] : corner) range.low = range.high == kInfinity ? range.low : range.high;
    reached = std::max(reached, bound_of_product(factors, corner));
    if (reached >= bound) break;
    if (split >= kSharedBoxSplits && bound - reached <= reached / 4 && has_shared_atoms(factors)) break;
    open.pop();
    Interval& widest = std::ranges::max_element(box, {}, width)->second;
    const Interval parent = widest;
    const int64_t middle = std::midpoint(parent.low, parent.high);
    for (const Interval half : {Interval{parent.low, middle}, Interval{middle + 1, parent.high}}) {
      widest = half;
      open.emplace(bound_of_product(factors, box), box);
    }
  }
  return open.top().first;
}

// Factors with no symbol in common are searched apart: a search's cost is exponential in its symbols.
int64_t tighten_each_component(std::span<const Dim> factors) {
  Interval total{0, 1};
  for (Dims left(factors.begin(), factors.end()); !left.empty();) {
    Dims component;
    SymbolRanges box;
    const auto is_linked = [&](const Dim& factor) {
      SymbolRanges own;
      collect_ranges(factor, own);
      const auto name = &SymbolRanges::value_type::first;
      return std::ranges::find_first_of(own, box, {}, name, name) != own.end();
    };
    for (auto next = left.begin(); next != left.end(); next = std::ranges::find_if(left, is_linked)) {
      collect_ranges(component.emplace_back(*next), box);
      left.erase(next);
    }
    total = total * Interval{0, tighten(component, std::move(box))};
  }
  return total.high;
}

}  // namespace

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({saturate(__int128{a.low} * b.low), saturate(__int128{a.low} * b.high),
                   saturate(__int128{a.high} * b.low), saturate(__int128{a.high} * b.high)});
  return {low, high};
}

Interval range_of_operation(Kind kind, Interval left, Interval right) {
  switch (kind) {
    case Kind::kGroup: return left;
    case Kind::kFloorDiv: return range_of_quotient(left, right);
    case Kind::kMin: return {std::min(left.low, right.low), std::min(left.high, right.high)};
    case Kind::kMax: return {std::max(left.low, right.low), std::max(left.high, right.high)};
    default:
      if (left.low > 1 || left.high < 1) return left;
      if (left.low == left.high) return right;
      return {std::min(left.low, right.low), std::max(left.high, right.high)};
  }
}

void collect_ranges(const Dim& dim, SymbolRanges& ranges) {
  std::vector<AtomPtr> symbols;
  collect_symbol_atoms(dim, symbols);
  for (const AtomPtr& symbol : symbols) {
    if (std::ranges::find(ranges, symbol->name, &SymbolRanges::value_type::first) == ranges.end())
      ranges.emplace_back(symbol->name, symbol->range);
  }
}

Interval range_of(const Dim& dim, const SymbolRanges& narrowed) {
  if (dim.is_unknown()) return {};
  Interval total{DimForm::constant(dim), DimForm::constant(dim)};
  for (const Term& term : DimForm::terms(dim)) {
    Interval range{term.coefficient, term.coefficient};
    for (const AtomPtr& factor : term.factors) range = range * range_of_atom(*factor, narrowed);
    total = total + range;
  }
  return total;
}

bool provably_at_least(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() >= b.value();
  if (a.is_unknown() || b.is_unknown()) return false;
  const Interval left = range_of(a);
  const Interval right = range_of(b);
  // No dim is above the largest integer, which is how an open end of a slice is written.
  if (left.low >= right.high) return true;
  if (left.high < right.low) return false;
  try {
    const Dim difference = a - b;
    if (provably_not_negative(difference, 0)) return true;
    return !is_negative_at_a_corner(difference) && provably_not_negative(difference, kMaxCaseSplits);
  } catch (const InvalidArgument&) {
    return false;  // The proof's own arithmetic overflowed.
  }
}

std::optional<int64_t> upper_bound(std::span<const Dim> factors, BoundMethod method) {
  if (all_constant(factors)) {
    const bool is_possible =
        std::ranges::all_of(factors, [](const Dim& factor) { return factor.value() >= 0; });
    return is_possible ? product(factors).value() : 0;
  }
  if (any_unknown(factors)) return std::nullopt;
  SymbolRanges box;
  for (const Dim& factor : factors) collect_ranges(factor, box);
  const int64_t bound =
      method == BoundMethod::kTight ? tighten_each_component(factors) : bound_of_product(factors, box);
  if (bound < kInfinity) return bound;
  // The intervals of a deep expression may overflow although its values are small.
  if (has_shared_atoms(factors)) return std::nullopt;
  if (std::ranges::any_of(box, [](const auto& entry) { return entry.second.high == kInfinity; })) {
    return std::nullopt;
  }
  fail("the size {} overflows 64 bits at its bounds", to_string(Dims(factors.begin(), factors.end())));
}

}  // namespace inlay
