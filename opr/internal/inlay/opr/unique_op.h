#pragma once

#include <optional>

#include "inlay/opr/operator_bases.h"
#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Sorts the rows of a matrix. Outputs, as int64: the rows' indices in ascending order, the earlier of equal
/// ones first; and for each row the index of the first that equals it. NaNs are equal, and greatest.
class SortRowsOp final : public BuiltinOperator {
 public:
  std::string_view name() const override { return "sort_rows"; }
  VarTypes infer(InferContext& context) const override;
};

struct Unique {
  SymbolVar values;
  /// Where each value first occurs.
  SymbolVar indices;
  /// The place in `values` of each of the input's slices.
  SymbolVar inverse;
  SymbolVar counts;
};

/// The distinct slices along `axis`, or the distinct elements: ascending, or as they first occur.
Unique unique(SymbolVar input, std::optional<int> axis, bool sorted, const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
