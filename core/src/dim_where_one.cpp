// How far a broadcast can stretch an extent of 1.

#include <algorithm>
#include <map>
#include <numeric>

#include "dim_form.h"
#include "inlay/core/dim_analysis.h"

namespace inlay {

// Branch and bound. The highest bound among the open boxes is safe whenever the search stops.
std::optional<int64_t> upper_bound_where_one(const Dim& dim, const Dim& other) {
  // Counted in steps, so that the bound is the same on every machine.
  constexpr int kMaxBoxSplits = 128;
  const auto width = [](const auto& entry) { return entry.second.high - entry.second.low; };
  SymbolRanges whole;
  collect_ranges(dim, whole);
  collect_ranges(other, whole);
  // Among equal bounds the newest box is last, so ties are searched depth first.
  std::multimap<int64_t, SymbolRanges> open;
  const auto add = [&](const SymbolRanges& box) {
    const Interval values = range_of(other, box);
    if (values.low <= 1 && values.high >= 1) open.emplace(range_of(dim, box).high, box);
  };
  add(whole);
  for (int split = 0; split < kMaxBoxSplits && !open.empty() && !whole.empty(); ++split) {
    SymbolRanges box = open.rbegin()->second;
    auto& widest = *std::ranges::max_element(box, {}, width);
    if (width(widest) == 0 || widest.second.high == Interval::kInfinity) break;
    open.erase(std::prev(open.end()));
    const Interval parent = widest.second;
    const int64_t middle = std::midpoint(parent.low, parent.high);
    for (const Interval half : {Interval{parent.low, middle}, Interval{middle + 1, parent.high}}) {
      widest.second = half;
      add(box);
    }
  }
  const int64_t bound = open.empty() ? 0 : std::max<int64_t>(open.rbegin()->first, 0);
  return bound < Interval::kInfinity ? std::optional(bound) : std::nullopt;
}

}  // namespace inlay
