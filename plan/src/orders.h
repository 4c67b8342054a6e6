#pragma once

// Candidates for a program's sequence. In each, inputs go first and a callback as soon as it is ready;
// among ready operators the lowest priority number goes first; and operators with side effects keep their
// order.

#include <vector>

#include "inlay/mem/storage.h"
#include "inlay/plan/options.h"
#include "order_problem.h"

namespace inlay::plan {

/// Indices into `Program::nodes`.
using NodeOrder = std::vector<size_t>;

/// For each node, the nodes that must come before it, without repeats.
std::vector<std::vector<size_t>> predecessors_of(const Program& program);

NodeOrder insertion_order(const Program& program);
/// The operator that became ready last goes first, so that chains run together.
NodeOrder depth_first_order(const Program& program);
/// The order with the least peak that a search from `start` finds. `storage` has its views and parts, and
/// the search chooses the overwrites together with the order.
NodeOrder searched_order(const Program& program, const mem::StorageMap& storage, const NodeOrder& start,
                         const GraphOptions& options, size_t most_bytes);

/// The problem that `searched_order` solves, with a task for each of `operators`.
OrderProblem make_order_problem(const Program& program, const mem::StorageMap& storage,
                                const NodeOrder& operators, const GraphOptions& options);

}  // namespace inlay::plan
