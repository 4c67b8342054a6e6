#pragma once

// Common subexpressions of dims. A crop's extent names its input's extent several times, so written as a tree
// a chain of crops grows exponentially. A large atom is therefore hash-consed: it exists once, is compared by
// its id and remembers its values. No walk recurses from one shared atom into the next.

#include <functional>
#include <map>

#include "dim_form.h"

namespace inlay {

/// The values, or the ends of the ranges, of a shared atom's symbols.
using MemoKey = std::vector<int64_t>;

/// A full memo starts afresh, so heap use stays flat.
struct Memo {
  size_t capacity;
  std::map<MemoKey, Interval> entries;
};

struct SharedAtom {
  /// A hash of the expression and its symbols' bounds, unique among the atoms that are alive.
  uint64_t id = 0;
  /// The longest chain of shared atoms that ends in this one.
  size_t depth = 0;
  /// Sorted by name.
  std::vector<AtomPtr> symbols;

  /// With room for the sizes of several runs at once, and for the boxes of a search for a bound.
  Memo values{16};
  Memo ranges{512};
};

/// The one shared atom that equals `operation`.
AtomPtr share(Atom operation);

/// Calls `finish` on `root` and the shared atoms below it, operands first, but for those that are done.
void visit_shared(const Atom& root, const std::function<bool(const Atom&)>& is_done,
                  const std::function<void(const Atom&)>& finish);

/// `compute(root)`, which runs at most once for each shared atom and key while its `memo` has room.
/// `extend_key` appends what the result depends on for one symbol.
Interval memoized(const Atom& root, Memo SharedAtom::* memo,
                  const std::function<void(const Atom& symbol, MemoKey&)>& extend_key,
                  const std::function<Interval(const Atom&)>& compute);

}  // namespace inlay
