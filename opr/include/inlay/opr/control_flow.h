#pragma once

// Branches and loops. A body is a function that builds operators as usual and may use any var from outside.
// What it builds runs only as part of it, and on one CPU comp node.

#include <functional>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

using Branch = std::function<SymbolVarArray()>;

/// The results of `then` if `condition`, which is one bool or number, is not 0; and else those of
/// `otherwise`. The two must agree in their number, dtypes and ranks.
SymbolVarArray if_else(SymbolVar condition, const Branch& then, const Branch& otherwise,
                       const OperatorNodeConfig& config = {});

/// What one iteration of a loop gives.
struct Iteration {
  /// For the next iteration. They keep their dtypes and ranks, but their extents may change.
  SymbolVarArray carried;
  /// Each has one shape in all iterations, and is stacked along a new first axis.
  SymbolVarArray scanned;
  /// One bool or number: whether to go on. An empty handle stands for true.
  SymbolVar condition;
};

/// Runs `body` at most `trip_count` times, and for as long as the condition holds, which at first is
/// `condition`. Either may be an empty handle. The body gets the iteration's number as an int64 of rank 0; it
/// is called again if carried shapes turn out to change. The results are the last carried values, then the
/// stacks.
SymbolVarArray loop(SymbolVar trip_count, SymbolVar condition, const SymbolVarArray& initial,
                    const std::function<Iteration(SymbolVar iteration, const SymbolVarArray& carried)>& body,
                    const OperatorNodeConfig& config = {});

/// A loop over the first axis of `inputs`, which must agree in its extent. The body gets a slice of each.
SymbolVarArray scan(
    const SymbolVarArray& inputs, const SymbolVarArray& initial,
    const std::function<Iteration(const SymbolVarArray& slices, const SymbolVarArray& carried)>& body,
    const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
