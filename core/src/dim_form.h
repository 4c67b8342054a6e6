#pragma once

// The normal form of a `Dim`: a constant plus a sorted sum of products of atoms.

#include <compare>
#include <limits>

#include "inlay/core/dim.h"

namespace inlay {

/// Inclusive. The ends of `int64_t` stand for infinity.
struct Interval {
  static constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();
  int64_t low = -kInfinity;
  int64_t high = kInfinity;
};

/// A sum whose terms have more factors than this becomes unknown, which bounds the time of arithmetic.
constexpr size_t kMaxFactors = 1600;

struct SharedAtom;

/// A symbol, or an operation that a polynomial cannot express.
struct Atom {
  /// A group is its left operand in parentheses, which products do not multiply out.
  enum class Kind { kSymbol, kFloorDiv, kMin, kMax, kBroadcast, kGroup };
  Kind kind;
  std::string name;
  Dim left;
  Dim right;
  Interval range;
  /// Set for a large operation, and for each operation above one. See `dim_sharing.h`.
  std::shared_ptr<SharedAtom> shared;
  /// What each value of a symbol is a multiple of. Only the text of a quotient relies on it.
  int64_t multiple = 1;
};
using AtomPtr = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient;
  /// Sorted, with repeats for powers.
  std::vector<AtomPtr> factors;
};

/// An empty list stands for the unknown dim.
struct Dim::Terms {
  /// Higher degrees first, without zeros or like terms.
  std::vector<Term> list;
  size_t factor_count = 0;
  /// Atoms in the whole tree, with a shared one counted as 1.
  size_t weight = 0;
  /// The longest chain of shared atoms.
  size_t depth = 0;
};

struct DimForm {
  static int64_t constant(const Dim& dim) { return dim.constant_; }
  static std::span<const Term> terms(const Dim& dim);
  static size_t factor_count(const Dim& dim) { return dim.terms_ ? dim.terms_->factor_count : 0; }
  static size_t weight(const Dim& dim) { return dim.terms_ ? dim.terms_->weight : 0; }
  static size_t depth(const Dim& dim) { return dim.terms_ ? dim.terms_->depth : 0; }
  /// Normalises the sum. Terms without factors join the constant.
  static Dim sum(int64_t constant, std::vector<Term> terms);
  static Dim of(Atom atom);
  /// The atom, if `dim` is just one.
  static const Atom* sole_atom(const Dim& dim);

  static std::strong_ordering compare(const Dim& a, const Dim& b);
  static std::strong_ordering compare(const AtomPtr& a, const AtomPtr& b);
};

/// The atom for a symbol.
Dim make_symbol(std::string name, Interval range, int64_t multiple);
/// Whether two symbols have the same name and the same values. Dims compare symbols by name alone.
bool is_same_symbol(const Atom& a, const Atom& b);
/// The atom for an operation, without simplification.
Dim make_operation(Atom::Kind kind, Dim left, Dim right);
/// `min` or `max`, as `kind` says.
Dim extremum(Atom::Kind kind, const Dim& a, const Dim& b);

/// A dim as the `min` or `max` of two others: `3 - max(n, 2)` is the `min` of `3 - n` and 1.
struct Branches {
  Atom::Kind kind;
  Dim first;
  Dim second;
};
/// Absent unless exactly one term is a multiple of a `min` or `max`.
std::optional<Branches> branches_of(const Dim& dim);

/// Appends the symbols of `dim` that `symbols` lacks.
void collect_symbol_atoms(const Dim& dim, std::vector<AtomPtr>& symbols);

/// Narrower ranges for some symbols.
using SymbolRanges = std::vector<std::pair<std::string_view, Interval>>;

/// Appends the symbols of `dim` that `ranges` lacks, with their whole ranges.
void collect_ranges(const Dim& dim, SymbolRanges& ranges);
Interval range_of(const Dim& dim, const SymbolRanges& narrowed = {});
Interval range_of_operation(Atom::Kind kind, Interval left, Interval right);
Interval operator*(Interval a, Interval b);

}  // namespace inlay
