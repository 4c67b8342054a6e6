// Symbols with a least value and a multiple, and what is known about broadcasts.

#include <gtest/gtest.h>

#include "inlay/core/dim_analysis.h"

namespace inlay {
namespace {

int64_t value_at(const Dim& dim, int64_t h) {
  DimValues values;
  values.set("h", h);
  return dim.evaluate(values);
}

TEST(DimRules, AMultipleCancelsDivisions) {
  const Dim h = bounded_symbol("h", 750, 20, 32);
  EXPECT_EQ(ceil_div(ceil_div(h, 4), 8) * 32, h);
  EXPECT_NE(ceil_div(h, 64) * 64, h);
  EXPECT_EQ(upper_bound({&h, 1}), 736);
  EXPECT_TRUE(provably_at_least(h, 32));
  EXPECT_FALSE(provably_at_least(h, 33));
  for (int64_t value = 32; value <= 736; value += 32) {
    EXPECT_EQ(value_at(h, value), value);
    EXPECT_EQ(value_at(ceil_div(h - 5, 48), value), (value - 5 + 47) / 48);
  }
}

TEST(DimRules, TextSpeaksOfTheSymbolItself) {
  const Dim h = bounded_symbol("h", 736, 0, 32);
  const Dim w = bounded_symbol("w", 64, 0, 4);
  EXPECT_EQ(to_string({h, floor_div(h, 2) - 1, floor_div(h, 32) * 3, -floor_div(h, 8) * w, h * 2}),
            "(h, h/2 - 1, 3*h/32, -h*w/8, 2*h)");
  EXPECT_EQ(to_string({floor_div(h, 64), floor_div(h, 3), floor_div(7, floor_div(h, 32))}),
            "(floor(h/64), floor(h/3), floor(7/(h/32)))");
}

TEST(DimRules, ALeastValueRemovesClamps) {
  const Dim n = bounded_symbol("n", 100, 3);
  EXPECT_EQ(max(n - 3, 0), n - 3);
  EXPECT_NE(max(n - 4, 0), n - 4);
  EXPECT_EQ(floor_div_or_zero(n * 8, n), 8);
  // This proof goes by cases, and would fail at n = 0.
  EXPECT_TRUE(provably_at_least(n, floor_div(n, 2) + 2));
  EXPECT_EQ(bounded_symbol("n", 40, 9, 32), 32);
}

TEST(DimRules, AnExtentThatIsNeverOneDecidesABroadcast) {
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
  for (const Dim& wide : {m * 2, m * 3 - 1, m + 2, bounded_symbol("m", 9, 2)}) {
    EXPECT_EQ(broadcast_extent(n, wide), wide);
    EXPECT_EQ(broadcast_extent(wide, n), wide);
  }
  for (const Dim& may_be_one : {m * 2 + 1, m * 2 - 1, m * 3 - 2, m + 1})
    EXPECT_NE(broadcast_extent(n, may_be_one), may_be_one);
}

TEST(DimRules, BoundsAnExtentWhereAnotherIsOne) {
  const Dim h = bounded_symbol("h", 4096);
  EXPECT_EQ(upper_bound_where_one(ceil_div(h, 32) * 8, ceil_div(h, 4)), 8);
  EXPECT_EQ(upper_bound_where_one(h, floor_div(h, 10)), 19);
  EXPECT_EQ(upper_bound_where_one(h, h + 2), 0);
  EXPECT_EQ(upper_bound_where_one(bounded_symbol("w", 300), h), 300);
  EXPECT_EQ(upper_bound_where_one(Dim::symbol("w"), h), std::nullopt);
}

TEST(DimRules, OnlyBoundedSymbolsHaveAValueAtTheBounds) {
  EXPECT_EQ(at_bounds(ceil_div(bounded_symbol("h", 750, 0, 32), 5) + Dim::symbol("n")),
            Dim::symbol("n") + 148);
}

}  // namespace
}  // namespace inlay
