#pragma once

// The pieces of `opr::Attention`, for importers whose attention masks and caches in other ways.

#include <cstdint>
#include <string_view>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// (batch, length, heads * size) as (batch, heads, length, size). An input of rank 4 stays as it is.
SymbolVar split_heads(std::string_view op, SymbolVar input, int64_t heads);
/// The reverse.
SymbolVar merge_heads(SymbolVar x);

/// Multiplies each head of `a` by the head of `shared` that serves it, without repeating those.
SymbolVar grouped_product(SymbolVar a, SymbolVar shared, const OperatorNodeConfig& config);

}  // namespace inlay::opr
