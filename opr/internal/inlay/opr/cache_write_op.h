#pragma once

#include <vector>

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

/// Writes new keys or values into a cache whose samples have lengths of their own. It asks to run in place.
///
/// Inputs: the cache (batch, heads, capacity, size), the new rows (batch, heads, count, size), and integers
/// (batch) from 1 to the capacity: each sample's length with its new rows. The rows end at that length, or
/// start at 0 if there are more of them, as in a padded prompt. Zeros follow them.
class CacheWriteOp final : public BuiltinOperator {
 public:
  static constexpr size_t kCache = 0;
  static constexpr size_t kRows = 1;
  static constexpr size_t kLengths = 2;
  static constexpr size_t kPositionAxis = 2;

  std::string_view name() const override { return "write_cache"; }
  VarTypes infer(InferContext& context) const override;
  std::vector<Split> splits(std::span<const VarType> inputs, std::span<const VarType> outputs) const override;
};

}  // namespace inlay::opr
