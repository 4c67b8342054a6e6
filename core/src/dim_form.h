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

/// A symbol, or an operation that a polynomial cannot express.
struct Atom {
  enum class Kind { kSymbol, kFloorDiv, kMin, kMax, kBroadcast };
  Kind kind;
  std::string name;
  Dim left;
  Dim right;
  Interval range;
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
  /// Atoms in the whole tree.
  size_t weight = 0;
};

struct DimForm {
  static int64_t constant(const Dim& dim) { return dim.constant_; }
  static std::span<const Term> terms(const Dim& dim);
  /// Normalises the sum. Terms without factors join the constant.
  static Dim sum(int64_t constant, std::vector<Term> terms);
  static Dim of(Atom atom);
  /// The atom, if `dim` is just one.
  static const Atom* sole_atom(const Dim& dim);

  static std::strong_ordering compare(const Dim& a, const Dim& b);
  static std::strong_ordering compare(const AtomPtr& a, const AtomPtr& b);
};

/// Narrower ranges for some symbols.
using SymbolRanges = std::vector<std::pair<std::string_view, Interval>>;

Interval range_of(const Dim& dim, const SymbolRanges& narrowed = {});
Interval range_of_operation(Atom::Kind kind, Interval left, Interval right);
Interval operator*(Interval a, Interval b);

}  // namespace inlay
