#include "inlay/opr/cache_write_op.h"

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"

namespace inlay::opr {

VarTypes CacheWriteOp::infer(InferContext& context) const {
  expect_input_count(context, 3, 3);
  const VarType& cache = context.input(kCache);
  const VarType& rows = context.input(kRows);
  const VarType& lengths = context.input(kLengths);
  expect_same_dtype(cache, rows);
  if (cache.rank() != 4 || rows.rank() != 4) fail("the cache and the new rows must have rank 4");
  if (lengths.rank() != 1 || !lengths.dtype.is_integer()) fail("the lengths must be a vector of integers");
  for (const size_t axis : {0, 1, 3})
    context.require_equal(cache.shape[axis], rows.shape[axis], "the extents of the cache and the new rows");
  context.require_equal(lengths.shape[0], cache.shape[0], "the numbers of lengths and of samples");
  context.require_at_least(cache.shape[kPositionAxis], rows.shape[kPositionAxis], "the cache's capacity");
  return {{cache.dtype, cache.shape}};
}

std::vector<Split> CacheWriteOp::splits(std::span<const VarType>, std::span<const VarType>) const {
  return {{size_t{0}, {InputWindow{0}, InputWindow{0}, InputWindow{0}}},
          {size_t{1}, {InputWindow{1}, InputWindow{1}, std::nullopt}}};
}

}  // namespace inlay::opr
