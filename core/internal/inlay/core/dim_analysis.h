#pragma once

// Reasoning about dims over all values that their symbols may take.

#include <functional>
#include <set>

#include "inlay/core/dim.h"
#include "inlay/core/layout.h"

namespace inlay {

/// A symbol whose values are [0, most].
Dim bounded_symbol(std::string name, int64_t most);

/// `b` where `a` is 1, else `a`: the extent that broadcasting gives if it is allowed.
Dim broadcast_extent(const Dim& a, const Dim& b);

/// True only if `a >= b` for all values. False may also mean that no proof was found.
bool provably_at_least(const Dim& a, const Dim& b);

/// A bound on the product of `factors` over all values that make none of them negative.
/// Absent if there is none; throws if it does not fit 63 bits.
std::optional<int64_t> upper_bound(std::span<const Dim> factors, BoundMethod method = BoundMethod::kTight);

Dim substitute(const Dim& dim, const std::function<Dim(const std::string& symbol)>& replace);
void collect_symbols(const Dim& dim, std::set<std::string>& symbols);

/// `a` and `b` where `dim` is `a * symbol + b`, with a constant `a` and no `symbol` in `b`.
std::optional<std::pair<int64_t, Dim>> as_linear(const Dim& dim, const std::string& symbol);

bool all_constant(std::span<const Dim> dims);
bool any_unknown(std::span<const Dim> dims);
Dims to_dims(const TensorShape& shape);
/// Throws if an extent is negative or the rank too high.
TensorShape evaluate_shape(std::span<const Dim> dims, const DimValues& values = {});

}  // namespace inlay
