#pragma once

#include <algorithm>

#include "inlay/inlay.h"
#include "support/scratch_folder.h"
#include "support/sessions.h"

namespace inlay::test {

using Floats = std::vector<float>;

/// An int64 constant of rank 0.
inline SymbolVar integer(Graph& graph, int64_t value) {
  return opr::ImmutableTensor::make(graph, tensor_of<int64_t>({}, {value}));
}

inline SymbolVar is_less(SymbolVar a, SymbolVar b) { return opr::TypeCvt::make(a < b, dtype::Bool()); }

inline SymbolVar row_count(SymbolVar matrix) {
  return opr::gather(matrix.symshape(), integer(matrix.graph(), 0), 0);
}

/// The rows [begin, end), as far as there are any.
inline SymbolVar rows_between(SymbolVar matrix, SymbolVar begin, SymbolVar end) {
  return opr::slice(matrix, begin.reshape({1}), end.reshape({1}));
}

/// The steps of the outermost plan that have this operator.
inline size_t count_steps(Session& session, const std::string& op) {
  return static_cast<size_t>(std::ranges::count(session.summary().steps, op, &PlanSummary::Step::op));
}

}  // namespace inlay::test
