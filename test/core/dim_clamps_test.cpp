// Long chains of clamps and divisions: those that merge, and those whose subexpressions are shared.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "inlay/core/dim_analysis.h"
#include "support/test_scale.h"

namespace inlay {
namespace {

const Dim kN = Dim::symbol("n");
const Dim kM = Dim::symbol("m");

int64_t value_at(const Dim& dim, int64_t n, int64_t m) {
  DimValues values;
  values.set("n", n);
  values.set("m", m);
  return dim.evaluate(values);
}

TEST(DimClamps, NestedClampsMerge) {
  EXPECT_EQ(max(max(kN - 2, 0) - 3, 0).to_string(), "max(n - 5, 0)");
  EXPECT_TRUE(min(min(kN, kM) - 1, kM - 4) == min(kN - 1, kM - 4));
  EXPECT_TRUE(max(min(max(kN - 2, 0), 9) - 1, 0) == max(min(kN - 3, 8), 0));
  EXPECT_TRUE(floor_div(max(kN - 2, 0), 2) == max(floor_div(kN, 2) - 1, 0));
  EXPECT_TRUE(ceil_div(min(kN, 1), 3) == min(kN, 1));
}

TEST(DimClamps, ASymbolicDivisorOfZeroGivesZero) {
  EXPECT_TRUE(floor_div_or_zero(kN, kN) == min(kN, 1));
  const Dim quotient = substitute(floor_div(kN * 6 + kM, kN),
                                  [](const std::string& name) { return name == "m" ? Dim(0) : kN; });
  EXPECT_EQ(value_at(quotient, 0, 0), 0);
  EXPECT_EQ(value_at(quotient, 2, 0), 6);
}

constexpr int64_t kMost = 11;
constexpr int64_t kPoints = (kMost + 1) * (kMost + 1);

/// A dim with its values at every point, by plain arithmetic.
struct Tabulated {
  Dim dim;
  std::vector<int64_t> values;
};

template <class Function>
Tabulated tabulate(Dim dim, const Function& function) {
  Tabulated result{std::move(dim)};
  for (int64_t point = 0; point < kPoints; ++point) result.values.push_back(function(point));
  return result;
}

int64_t floored(int64_t a, int64_t b) { return b == 0 ? 0 : (a - ((a % b) + b) % b) / b; }

Tabulated random_step(std::mt19937& random, const Tabulated& a, const Tabulated& b) {
  const int64_t k = static_cast<int64_t>(random() % 9) - 3;
  const int64_t divisor = 2 + static_cast<int64_t>(random() % 2);
  const std::vector<int64_t>& x = a.values;
  const std::vector<int64_t>& y = b.values;
  switch (random() % 9) {
    case 0: return tabulate(max(a.dim - 1, k), [&](int64_t i) { return std::max(x[i] - 1, k); });
    case 1: return tabulate(min(a.dim + k, 9), [&](int64_t i) { return std::min<int64_t>(x[i] + k, 9); });
    case 2: return tabulate(min(a.dim, b.dim + k), [&](int64_t i) { return std::min(x[i], y[i] + k); });
    case 3: return tabulate(max(a.dim, b.dim + k), [&](int64_t i) { return std::max(x[i], y[i] + k); });
    case 4: return tabulate(k + 6 - a.dim, [&](int64_t i) { return k + 6 - x[i]; });
    case 5:
      return tabulate(floor_div(a.dim + k, divisor) * 2,
                      [&](int64_t i) { return floored(x[i] + k, divisor) * 2; });
    case 6: return tabulate(floor_div(a.dim - b.dim, 2), [&](int64_t i) { return floored(x[i] - y[i], 2); });
    case 7:
      return tabulate(floor_div_or_zero(a.dim, b.dim) + b.dim,
                      [&](int64_t i) { return floored(x[i], y[i]) + y[i]; });
    default:
      return tabulate(ceil_div(a.dim + b.dim, divisor),
                      [&](int64_t i) { return -floored(-x[i] - y[i], divisor); });
  }
}

TEST(DimClamps, RandomChainsAgreeWithPlainIntegers) {
  size_t shared = 0;
  const uint32_t count = test::scaled_count(60);
  for (uint32_t seed = 0; seed < count; ++seed) {
    std::mt19937 random(seed);
    const auto symbol = [&](const char* name) {
      return seed % 2 == 0 ? bounded_symbol(name, kMost) : Dim::symbol(name);
    };
    std::vector<Tabulated> chain{tabulate(symbol("m"), [](int64_t i) { return i / (kMost + 1); }),
                                 tabulate(symbol("n"), [](int64_t i) { return i % (kMost + 1); })};
    for (int step = 0; step < 60; ++step) {
      const Tabulated other = chain[random() % chain.size()];
      const auto& [dim, values] = chain.emplace_back(random_step(random, chain.back(), other));
      SCOPED_TRACE("seed " + std::to_string(seed) + ": " + dim.to_string());
      const bool is_proved = provably_at_least(dim, other.dim);
      for (int64_t i = 0; i < kPoints; ++i) {
        ASSERT_EQ(value_at(dim, i % (kMost + 1), i / (kMost + 1)), values[i]);
        ASSERT_TRUE(!is_proved || values[i] >= other.values[i]);
      }
      ASSERT_GE(upper_bound(Dims{dim}).value_or(INT64_MAX), std::ranges::max(values));
    }
    const Tabulated& last = chain.back();
    const auto fix_m = [&](const std::string& name) { return name == "m" ? Dim(1) : symbol("n"); };
    ASSERT_EQ(value_at(substitute(last.dim, fix_m), 5, 0), last.values[kMost + 1 + 5]);
    shared += last.dim.to_string().find("expr_") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(shared, count / 4);
}

Dim long_chain(const Dim& n, const Dim& m, int length) {
  Dim dim = n;
  for (int i = 0; i < length; ++i) dim = floor_div(dim + 7, m + 1);
  return dim;
}

TEST(DimClamps, SharedExpressionsAreEqualOnlyUnderEqualBounds) {
  const Dim small = long_chain(bounded_symbol("n", 10), kM, 40);
  EXPECT_TRUE(small == long_chain(bounded_symbol("n", 10), kM, 40));
  EXPECT_EQ(upper_bound(Dims{small}), 290);
  EXPECT_EQ(upper_bound(Dims{long_chain(bounded_symbol("n", 20), kM, 40)}), 300);
}

TEST(DimClamps, DeepChainsNeedNoDeepStack) {
  Dims shape{long_chain(kN, kM, 100'000)};
  EXPECT_EQ(value_at(shape[0], 1, 0), 700'001);
  EXPECT_LT(shape[0].to_string().size(), 100U);
  shorten(shape);
  EXPECT_TRUE(shape[0].is_unknown());
}

}  // namespace
}  // namespace inlay
