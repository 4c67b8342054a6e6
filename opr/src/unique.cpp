#include <algorithm>
#include <numeric>

#include "inlay/core/inference.h"
#include "inlay/opr/gather.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/rearrange.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/unique_op.h"
#include "operands.h"

namespace inlay::opr {

VarTypes SortRowsOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  if (context.input(0).rank() != 2) fail("it takes a matrix");
  const VarType indices{dtype::Int64(), {context.input(0).shape[0]}};
  return {indices, indices};
}

Unique unique(SymbolVar input, std::optional<int> axis, bool sorted, const OperatorNodeConfig& config) {
  const SymbolVar data = axis ? input : input.flatten();
  const auto along = static_cast<int>(axis_of("unique", data, axis.value_or(0)));
  std::vector<int> axis_first(data.rank());
  std::iota(axis_first.begin(), axis_first.end(), 0);
  std::rotate(axis_first.begin(), axis_first.begin() + along, axis_first.begin() + along + 1);
  const SymbolVarArray sorting = inlay::apply(std::make_shared<const SortRowsOp>(),
                                              {flatten(Dimshuffle::make(data, axis_first), 1)}, config);
  const SymbolVar first_equal = sorting[1];
  const SymbolVar count = extent(data, along);
  const auto filled_with = [&](int64_t value) { return constant_of_shape(count, integer(data, value)); };

  const SymbolVar order = sorted ? sorting[0] : positions(count);
  const SymbolVar is_new = equal(gather(first_equal, order, 0), order);
  const SymbolVar earlier_values =
      Cumsum::make(TypeCvt::make(is_new, dtype::Int64()), integer(data, 0), {.exclusive = true});
  const SymbolVar places = scatter_elements(filled_with(0), order, earlier_values, 0);
  const SymbolVar tallies =
      scatter_elements(filled_with(0), first_equal, filled_with(1), 0, ScatterMode::kAdd);
  const SymbolVar indices = compress(order, is_new, 0);
  return {gather(data, indices, along), indices, gather(places, first_equal, 0), gather(tallies, indices, 0)};
}

}  // namespace inlay::opr
