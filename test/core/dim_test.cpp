#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/error.h"

namespace inlay {
namespace {

const Dim kN = Dim::symbol("n");
const Dim kM = Dim::symbol("m");

TEST(Dim, EqualExtentsHaveOneForm) {
  EXPECT_TRUE((kN + kM) * (kN - kM) == kN * kN - kM * kM);
  EXPECT_TRUE(floor_div(kN * kM * 768, kM * 64) == 12 * kN);
  EXPECT_TRUE(floor_div((kN - 2) * (kM - 2) * 8, (kN - 2) * 4) == 2 * kM - 4);
  EXPECT_TRUE(floor_div(kN + 2 - 3, 2) + 1 == ceil_div(kN, 2));
  EXPECT_TRUE(ceil_div(ceil_div(kN, 2), 2) == ceil_div(kN, 4));
  EXPECT_TRUE(min(kN, kN + min(kN, 1)) == kN);
  EXPECT_TRUE(min(bounded_symbol("n", 128), 512) == kN);
  EXPECT_FALSE(floor_div(kN, 2) * 2 == kN);
  EXPECT_FALSE(Dim::unknown() == Dim::unknown());
}

TEST(Dim, Prints) {
  EXPECT_EQ(to_string(Dims{2 * kN + 2, kM - kN * kM, ceil_div(kN, 2), max(kN - kM, 1), Dim::unknown(), -1}),
            "(2*n + 2, -m*n + m, floor((n + 1)/2), max(-m + n, 1), ?, -1)");
}

TEST(Dim, OverflowAndMissingValuesAreErrors) {
  const Dim big = int64_t{1} << 40;
  EXPECT_THROW(big * big, InvalidArgument);
  DimValues values;
  EXPECT_THROW(kN.evaluate(values), InvalidArgument);
  values.set("n", big.value());
  EXPECT_THROW((kN * kN).evaluate(values), InvalidArgument);
  EXPECT_THROW(upper_bound(Dims(2, bounded_symbol("n", big.value()))), InvalidArgument);
  EXPECT_THROW(floor_div(kN, 0), InvalidArgument);
  EXPECT_FALSE(upper_bound(Dims{kN}));
  EXPECT_EQ(upper_bound(Dims{min(kN, 5), max(3 - kM, 0)}), 15);
}

/// A dim beside the same arithmetic on plain numbers.
struct Expression {
  Dim dim;
  std::function<int64_t(int64_t n, int64_t m)> value;
};

int64_t floored(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
}

Expression random_expression(std::mt19937& random, const Dim& n, const Dim& m, int depth) {
  if (depth == 0 || random() % 6 == 0) {
    const int64_t constant = static_cast<int64_t>(random() % 9) - 2;
    switch (random() % 3) {
      case 0: return {n, [](int64_t first, int64_t) { return first; }};
      case 1: return {m, [](int64_t, int64_t second) { return second; }};
      default: return {constant, [constant](int64_t, int64_t) { return constant; }};
    }
  }
  const Expression a = random_expression(random, n, m, depth - 1);
  const Expression b = random_expression(random, n, m, depth - 1);
  const auto combine = [&](Dim dim, auto operation) {
    return Expression{std::move(dim),
                      [=](int64_t x, int64_t y) { return operation(a.value(x, y), b.value(x, y)); }};
  };
  const int64_t k = random() % 5 == 0 ? -2 : 2 + static_cast<int64_t>(random() % 3);
  switch (random() % 9) {
    case 0: return combine(a.dim + b.dim, std::plus());
    case 1: return combine(a.dim - b.dim, std::minus());
    case 2: return combine(a.dim * b.dim, std::multiplies());
    case 3: return combine(min(a.dim, b.dim), [](int64_t x, int64_t y) { return std::min(x, y); });
    case 4: return combine(max(a.dim, b.dim), [](int64_t x, int64_t y) { return std::max(x, y); });
    case 5: return combine(floor_div(a.dim, k), [k](int64_t x, int64_t) { return floored(x, k); });
    case 6: return combine(ceil_div(a.dim, k), [k](int64_t x, int64_t) { return -floored(-x, k); });
    case 7:
      return combine(floor_div(a.dim, min(b.dim, -1)),
                     [](int64_t x, int64_t y) { return floored(x, std::min<int64_t>(y, -1)); });
    default:
      return combine(floor_div(a.dim, max(b.dim, 1)),
                     [](int64_t x, int64_t y) { return floored(x, std::max<int64_t>(y, 1)); });
  }
}

TEST(Dim, ValuesProofsAndBoundsAgreeWithBruteForce) {
  std::mt19937 random(1);
  int proofs = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const int64_t most_n = random() % 9;
    const int64_t most_m = random() % 6;
    const Dim n = bounded_symbol("n", most_n);
    const Dim m = bounded_symbol("m", most_m);
    const Expression a = random_expression(random, n, m, 3);
    const Expression b = random_expression(random, n, m, 2);
    SCOPED_TRACE(to_string(Dims{a.dim, b.dim, most_n, most_m}));
    const bool is_proved = provably_at_least(a.dim, b.dim);
    proofs += is_proved ? 1 : 0;
    int64_t largest = 0;
    for (int64_t point = 0; point < (most_n + 1) * (most_m + 1); ++point) {
      const int64_t x = point % (most_n + 1);
      const int64_t y = point / (most_n + 1);
      DimValues values;
      values.set("n", x);
      values.set("m", y);
      ASSERT_EQ(a.dim.evaluate(values), a.value(x, y));
      ASSERT_TRUE(!is_proved || a.value(x, y) >= b.value(x, y));
      if (a.value(x, y) >= 0 && b.value(x, y) >= 0)
        largest = std::max(largest, a.value(x, y) * b.value(x, y));
    }
    ASSERT_EQ(upper_bound(Dims{a.dim, b.dim}, BoundMethod::kTight), largest);
    ASSERT_GE(upper_bound(Dims{a.dim, b.dim}, BoundMethod::kInterval), largest);
  }
  EXPECT_GT(proofs, 300);
}

}  // namespace
}  // namespace inlay
