// `min` and `max`, with the simplifications that merge nested clamps.

#include "dim_form.h"
#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"

namespace inlay {
namespace {

using Kind = Atom::Kind;

// The levels of an operand that are searched. The deeper ones were simplified when they were made.
int pruned_levels(const Dim& operand) {
  // Each level doubles the proofs, which are slow on shared atoms and seldom succeed there.
  return DimForm::depth(operand) > 0 ? 1 : 3;
}

/// Whether the extremum of the two is always `a`.
bool dominates(Kind kind, const Dim& a, const Dim& b) {
  return kind == Kind::kMax ? provably_at_least(a, b) : provably_at_least(b, a);
}

std::optional<Dim> dominant(Kind kind, const Dim& a, const Dim& b) {
  if (dominates(kind, a, b)) return a;
  return dominates(kind, b, a) ? std::optional(b) : std::nullopt;
}

Dim unpruned_extremum(Kind kind, const Dim& a, const Dim& b) {
  const std::optional<Dim> winner = dominant(kind, a, b);
  return winner ? *winner : make_operation(kind, a, b);
}

/// `dim` without the branches that `rival` dominates, which leaves the extremum of the two as it is.
/// Beside the rival 0 in a `max`, `max(n - 2, 0) - 2` becomes `n - 4`.
Dim pruned(Kind kind, const Dim& dim, const Dim& rival, int levels) {
  const std::optional<Branches> branches = levels > 0 ? branches_of(dim) : std::nullopt;
  if (!branches) return dim;
  const auto& [inner_kind, first, second] = *branches;
  if (inner_kind == kind && dominates(kind, rival, first)) return pruned(kind, second, rival, levels - 1);
  if (inner_kind == kind && dominates(kind, rival, second)) return pruned(kind, first, rival, levels - 1);
  // Each of `min` and `max` distributes over both.
  const Dim new_first = pruned(kind, first, rival, levels - 1);
  const Dim new_second = pruned(kind, second, rival, levels - 1);
  if (new_first == first && new_second == second) return dim;
  return unpruned_extremum(inner_kind, new_first, new_second);
}

Dim simplified_extremum(Kind kind, const Dim& a, const Dim& b) {
  if (const std::optional<Dim> winner = dominant(kind, a, b)) return *winner;
  const Dim left = pruned(kind, a, b, pruned_levels(a));
  const Dim right = pruned(kind, b, left, pruned_levels(b));
  return left == a && right == b ? make_operation(kind, a, b) : unpruned_extremum(kind, left, right);
}

}  // namespace

std::optional<Branches> branches_of(const Dim& dim) {
  const Term* found = nullptr;
  for (const Term& term : DimForm::terms(dim)) {
    const Kind kind = term.factors[0]->kind;
    if (term.factors.size() != 1 || (kind != Kind::kMin && kind != Kind::kMax)) continue;
    if (found) return std::nullopt;
    found = &term;
  }
  if (!found) return std::nullopt;
  const Atom& atom = *found->factors[0];
  const bool is_max = (atom.kind == Kind::kMax) == (found->coefficient > 0);
  try {
    const Dim rest = dim - DimForm::sum(0, {*found});
    Branches branches{is_max ? Kind::kMax : Kind::kMin, rest + atom.left * found->coefficient,
                      rest + atom.right * found->coefficient};
    if (branches.first.is_unknown() || branches.second.is_unknown()) return std::nullopt;
    return branches;
  } catch (const InvalidArgument&) {
    return std::nullopt;  // A branch that is never taken may overflow.
  }
}

Dim extremum(Kind kind, const Dim& a, const Dim& b) {
  Dim simple = simplified_extremum(kind, a, b);
  if (DimForm::depth(simple) == 0) return simple;
  // A clamp that never acts may still keep an interval tight. Along a chain the slack would compound.
  const Interval tight = range_of_operation(kind, range_of(a), range_of(b));
  const Interval range = range_of(simple);
  return range.low >= tight.low && range.high <= tight.high ? simple : make_operation(kind, a, b);
}

Dim min(const Dim& a, const Dim& b) { return extremum(Kind::kMin, a, b); }
Dim max(const Dim& a, const Dim& b) { return extremum(Kind::kMax, a, b); }

}  // namespace inlay
