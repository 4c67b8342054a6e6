// The limits on a dim's size, and on the values that a dtype can hold.

#include <algorithm>

#include "dim_form.h"
#include "inlay/core/dim_analysis.h"

namespace inlay {
namespace {

// A quarter of the most that a dim can have, so that sums and products of short dims still exist.
constexpr size_t kMaxShortFactors = kMaxFactors / 4;
// Bounds the memory of the shared atoms behind one dim.
constexpr size_t kMaxDepth = 4000;
// Small enough that the shape arithmetic of any real model fits an int32.
constexpr int64_t kAssumedBound = 1024;

/// An estimate from above of the factors in the product's normal form.
double factors_of_product(const Dims& shape) {
  double terms = 1;
  double degree = 0;
  for (const Dim& extent : shape) {
    const std::span<const Term> list = DimForm::terms(extent);
    if (list.empty()) continue;
    terms *= static_cast<double>(list.size() + (DimForm::constant(extent) != 0 ? 1 : 0));
    degree += static_cast<double>(list.front().factors.size());
  }
  return terms * degree;
}

}  // namespace

bool is_short(const Dim& dim) {
  return !dim.is_unknown() && DimForm::factor_count(dim) <= kMaxShortFactors &&
         DimForm::depth(dim) <= kMaxDepth;
}

void shorten(Dims& shape) {
  for (Dim& extent : shape) {
    if (DimForm::depth(extent) >= kMaxDepth) extent = Dim::unknown();
  }
  if (factors_of_product(shape) <= kMaxShortFactors) return;
  for (Dim& extent : shape) {
    if (!extent.is_constant() && !DimForm::sole_atom(extent))
      extent = make_operation(Atom::Kind::kGroup, extent, 0);
  }
}

bool stays_within(const Dim& dim, int64_t least, int64_t most) {
  if (dim.is_constant()) return dim.value() >= least && dim.value() <= most;
  SymbolRanges assumed;
  collect_ranges(dim, assumed);
  std::erase_if(assumed, [](const auto& entry) { return entry.second.high != Interval::kInfinity; });
  for (auto& [name, range] : assumed) range.high = kAssumedBound;
  const Interval range = range_of(dim, assumed);
  if (range.low <= -Interval::kInfinity || range.high >= Interval::kInfinity) return false;
  return (range.low >= least || provably_at_least(dim, least)) &&
         (range.high <= most || provably_at_least(most, dim));
}

std::pair<int64_t, int64_t> integer_limits(DType dtype) {
  using Limits = std::numeric_limits<int64_t>;
  if (dtype == dtype::Bool()) return {0, 1};
  if (dtype.size() == sizeof(int64_t)) return {dtype.is_unsigned() ? 0 : Limits::min(), Limits::max()};
  const int64_t count = int64_t{1} << (8 * dtype.size());
  const int64_t least = dtype.is_unsigned() ? 0 : -count / 2;
  return {least, least + count - 1};
}

bool can_hold(DType dtype, const Dim& value) {
  if (dtype.is_float() || value.is_unknown()) return false;
  // No operation gives a bool other than 0 or 1.
  if (dtype == dtype::Bool()) return true;
  const auto [least, most] = integer_limits(dtype);
  if (!stays_within(value, least, most)) return false;
  return dtype == dtype::Int32() || dtype == dtype::Int64() ||
         (provably_at_least(value, least) && provably_at_least(most, value));
}

}  // namespace inlay
