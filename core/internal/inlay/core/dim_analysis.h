#pragma once

// Reasoning about dims over all values that their symbols may take.

#include <functional>
#include <set>

#include "inlay/core/dim.h"
#include "inlay/core/layout.h"

namespace inlay {

/// A symbol whose values are the multiples of `multiple` in [least, most], of which there must be one.
/// It is written as `multiple * floor(name / multiple)`: divisions then cancel, and the symbol keeps the
/// value and the name that the user knows.
Dim bounded_symbol(std::string name, int64_t most, int64_t least = 0, int64_t multiple = 1);
/// `dim` with each symbol that has a bound at that bound.
Dim at_bounds(const Dim& dim);

/// `b` where `a` is 1, else `a`: the extent that broadcasting gives if it is allowed.
Dim broadcast_extent(const Dim& a, const Dim& b);

/// As `floor_div`, but 0 wherever `b` is 0, as in the kernels. So n / n is `min(n, 1)`.
Dim floor_div_or_zero(const Dim& a, const Dim& b);

/// True only if `a >= b` for all values. False may also mean that no proof was found.
bool provably_at_least(const Dim& a, const Dim& b);

/// A bound on the product of `factors` over all values that make none of them negative.
/// Absent if there is none; throws if it does not fit 63 bits.
std::optional<int64_t> upper_bound(std::span<const Dim> factors, BoundMethod method = BoundMethod::kTight);

/// A bound on `dim` over the values that make `other` 1, or 0 if none does. Absent if there is none.
std::optional<int64_t> upper_bound_where_one(const Dim& dim, const Dim& other);

/// Whether `dim` is in [least, most] for all values. A symbol without a bound counts as small, which keeps
/// a graph's types symbolic while it is built: whoever relies on the answer in a run must check it there.
bool stays_within(const Dim& dim, int64_t least, int64_t most);
/// The least and the largest dim that an integer or bool dtype holds.
std::pair<int64_t, int64_t> integer_limits(DType dtype);
/// Whether `value` never wraps in `dtype`. Int32 and int64 get the benefit of the doubt of `stays_within`.
bool can_hold(DType dtype, const Dim& value);

/// Whether `dim` is known, and so far from the size limit that a few more sums keep it known.
bool is_short(const Dim& dim);
/// Makes the product of `shape`, and so each of its strides, short: long sums are no longer multiplied out.
/// An extent that is nested too deeply becomes unknown.
void shorten(Dims& shape);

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
