// Long chains of crops under bounds, and extents that outgrow the limits on expressions.

#include <algorithm>
#include <limits>
#include <random>

#include "runtime/bounded_graph.h"
#include "support/test_scale.h"

namespace inlay::test {
namespace {

constexpr int kChain = 50;
constexpr int64_t kOpenEnd = std::numeric_limits<int64_t>::max();
const Dim kH = Dim::symbol("h");
const Dim kW = Dim::symbol("w");

SymbolVar both(SymbolVar x, int64_t value) { return opr::integers(x.graph(), {value, value}); }
SymbolVar image_size(SymbolVar x) { return interval(x.symshape(), 0, 2, 4); }

SymbolVar crop(SymbolVar x, SymbolVar starts, SymbolVar ends, int64_t step = 1) {
  return opr::slice(x, starts, ends, opr::integers(x.graph(), {2, 3}), both(x, step));
}
SymbolVar crop(SymbolVar x, int64_t start, int64_t end, int64_t step = 1) {
  return crop(x, both(x, start), both(x, end), step);
}
SymbolVar crop_to_centre(SymbolVar x, SymbolVar like) {
  const SymbolVar start = (image_size(x) - image_size(like)) / 2;
  return crop(x, start, start + image_size(like));
}
SymbolVar pad(SymbolVar x, int64_t front, int64_t back) {
  return opr::Padding::make(x, {.front = {0, 0, front, front}, .back = {0, 0, back, back}});
}

// One tap is 1 and the others 0, so results are exact in any order of summation.
SymbolVar convolve(SymbolVar x, size_t taps) {
  Floats filter(taps * taps);
  filter.back() = 1;
  return opr::conv(x, opr::ImmutableTensor::make(x.graph(), tensor_of({1, 1, taps, taps}, filter)));
}
SymbolVar down_and_up(SymbolVar x) {
  const SymbolVar filter = opr::ImmutableTensor::make(x.graph(), tensor_of({1, 1, 2, 2}, Floats{1, 0, 0, 1}));
  return opr::conv_transpose(opr::max_pool(x, {{2, 2}, {.strides = {2, 2}}}), filter, {},
                             {.window = {.strides = {2, 2}}});
}

class Crops : public testing::Test {
 protected:
  /// Returns the last block's result.
  template <class Block>
  SymbolVar check_chain(const Block& block) {
    SymbolVar y = x;
    for (int i = 0; i < kChain; ++i) y = block(y);
    const size_t arena = subject.compile(-y).arena_bytes();
    EXPECT_TRUE(subject.expect_same_as_fixed({{"h", kMost}, {"w", kMost}}));
    EXPECT_TRUE(subject.expect_same_as_fixed({{"h", kMost - 7}, {"w", kMost - 12}}));
    for (const int64_t h : {0, 1, 5, 101}) subject.expect_same_as_fixed({{"h", h}, {"w", 104}});
    subject.expect_one_static_plan();
    EXPECT_LE(arena, 5 * sizeof(float) * kMost * kMost);
    return y;
  }

  static constexpr int64_t kMost = 240;
  BoundedGraph subject{{{"h", kMost}, {"w", kMost}}};
  SymbolVar x = subject.input({1, 1, kH, kW});
};

TEST_F(Crops, ByConstantsMergeIntoOneClamp) {
  const SymbolVar y = check_chain([](SymbolVar t) { return crop(t, 1, -1); });
  EXPECT_EQ(to_string(y.type().shape), "(1, 1, max(h - 100, 0), max(w - 100, 0))");
}

TEST_F(Crops, FromTheEnd) {
  check_chain([](SymbolVar t) { return crop(crop(t, -200, kOpenEnd), 0, -1); });
}

TEST_F(Crops, WithStepsWhoseProductOverflows) {
  check_chain([](SymbolVar t) { return crop(t, 0, kOpenEnd, 3); });
}

TEST_F(Crops, Backwards) {
  check_chain([](SymbolVar t) { return crop(t, -2, 0, -1); });
}

TEST_F(Crops, BetweenPads) {
  check_chain([](SymbolVar t) { return pad(crop(t, 2, -2), 1, 2); });
}

TEST_F(Crops, OfSkipConnectionsByConstants) {
  check_chain([](SymbolVar t) { return opr::max(convolve(t, 3), crop(t, 1, -1)); });
}

TEST_F(Crops, OfSkipConnectionsToTheCentre) {
  check_chain([](SymbolVar t) {
    const SymbolVar branch = convolve(down_and_up(t), 3);
    return opr::max(crop_to_centre(t, branch), branch);
  });
}

TEST_F(Crops, OfJoinedSkipConnections) {
  check_chain([](SymbolVar t) {
    const SymbolVar branch = down_and_up(crop(t, 1, -1));
    const SymbolVar joined = opr::Concat::make({crop_to_centre(t, branch), branch}, 1);
    return opr::Reduce::make(joined, opr::Reduce::Mode::MAX, 1);
  });
}

TEST_F(Crops, ToTheCentreOfTheirOwnCrop) {
  check_chain([](SymbolVar t) { return opr::abs(crop_to_centre(t, crop(t, 0, -1))); });
}

TEST_F(Crops, ByNegativePads) {
  check_chain([](SymbolVar t) {
    const SymbolVar margin = (image_size(crop(t, 1, -2)) - image_size(t)) / 2;
    return opr::Padding::make(t, opr::Concat::make({margin, margin}, 0), opr::Padding::Mode::CONSTANT, {},
                              opr::integers(t.graph(), {2, 3}));
  });
}

TEST_F(Crops, ToATensorThatMayBeLarger) {
  const SymbolVar other = subject.input({1, 1, kW, kH});
  check_chain([&](SymbolVar t) { return crop_to_centre(pad(t, 0, 1), other); });
}

SymbolVar random_block(std::mt19937& random, SymbolVar x, SymbolVar earlier) {
  const auto between = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % static_cast<uint32_t>(most - least + 1));
  };
  const int64_t a = between(0, 2);
  const int64_t b = between(1, 2);
  const int64_t far = between(20, 60);
  switch (between(0, 9)) {
    case 0: return crop(x, a, -b);
    case 1: return crop(x, -far, far);
    case 2: return pad(crop(x, a, kOpenEnd, 2), far / 4, b);
    case 3: return crop(x, -b, a == 0 ? -kOpenEnd : a, -1);
    case 4: return pad(x, a, b);
    case 5: return convolve(pad(x, a, 2), 2);
    case 6: return down_and_up(pad(x, 1, b));
    case 7: return crop(x, both(x, a), image_size(earlier));
    case 8: return crop_to_centre(pad(earlier, b, b), x);
    default:
      return opr::max(crop(x, both(x, 0), image_size(earlier)), crop(earlier, both(x, 0), image_size(x)));
  }
}

TEST(RandomCrops, GiveOneStaticPlanThatMatchesFixedSizes) {
  for (uint32_t seed = 0; seed < scaled_count(12) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    BoundedGraph subject({{"h", 64}, {"w", 64}});
    SymbolVarArray chain{subject.input({1, 1, kH, kW})};
    for (int i = 0; i < kChain; ++i) {
      const SymbolVar earlier = chain[random() % chain.size()];
      chain.push_back(random_block(random, chain.back(), earlier));
    }
    subject.compile(-chain.back());
    for (const int64_t h : {64, 0, 3, 37})
      EXPECT_TRUE(subject.expect_same_as_fixed({{"h", h}, {"w", 1 + random() % 64}}));
    subject.expect_one_static_plan();
  }
}

/// ONNX's Slice of 0, 1, 2, ..., as its text gives it.
Floats sliced_positions(int64_t extent, int64_t start, int64_t end, int64_t step) {
  const int64_t last = step > 0 ? extent : extent - 1;
  start = std::min(std::max<int64_t>(start < 0 ? start + extent : start, 0), last);
  end = std::min(std::max<int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1), last);
  Floats positions;
  for (int64_t i = start; step > 0 ? i < end : i > end; i += step) positions.push_back(static_cast<float>(i));
  return positions;
}

TEST(SymbolicSlice, FollowsTheDefinitionForBoundsOfAnySign) {
  for (const int64_t step : {1, 2, -1, -3}) {
    BoundedGraph subject({{"h", 4}, {"start", 12}, {"end", 12}});
    const SymbolVar bounds = subject.input({Dim::symbol("start"), Dim::symbol("end")}).symshape() - 6;
    subject.compile(opr::slice(subject.input({kH}), interval(bounds, 0, 0, 1), interval(bounds, 0, 1, 2), {},
                               subject.integers({step})));
    for (int64_t point = 0; point < 5 * 13 * 13; ++point) {
      const BoundedGraph::Sizes sizes{{"h", point % 5}, {"start", point / 5 % 13}, {"end", point / 65}};
      ASSERT_EQ(values_of(subject.run(sizes).value()),
                sliced_positions(sizes.at("h"), sizes.at("start") - 6, sizes.at("end") - 6, step))
          << testing::PrintToString(sizes) << " by " << step;
    }
    subject.expect_one_static_plan();
  }
}

TEST(LongExpressions, ProductOfManySumsStaysStatic) {
  BoundedGraph::Sizes sizes;
  Dims shape;
  for (char name = 'a'; name < 'l'; ++name) {
    sizes[{name}] = 1;
    shape.push_back(Dim::symbol({name}) + 1);
  }
  BoundedGraph subject(sizes);
  subject.compile(-opr::Padding::make(-subject.input(shape), {.front = {1, 1}}).flatten());
  EXPECT_TRUE(subject.expect_same_as_fixed(sizes));
  sizes["c"] = 0;
  EXPECT_TRUE(subject.expect_same_as_fixed(sizes));
  subject.expect_one_static_plan();
}

TEST(LongExpressions, PartsWithLongOffsetsAreCopied) {
  BoundedGraph subject({{"h", 300}, {"w", 3}});
  const SymbolVar x = subject.input({kH, kW + 1});
  SymbolVarArray parts;
  for (int start = 0; start < 250; ++start) parts.push_back(-interval(x, 0, start, 1000));
  subject.compile(opr::abs(opr::Concat::make(parts, 0)));
  for (const int64_t h : {300, 7}) EXPECT_TRUE(subject.expect_same_as_fixed({{"h", h}, {"w", 2}}));
  subject.expect_one_static_plan();
}

TEST(LongExpressions, ExtentsNestedPastTheLimitAreDynamic) {
  BoundedGraph subject({{"h", 40}, {"w", 40}});
  const SymbolVar x = subject.input({kH});
  const SymbolVar w = subject.input({kW}).symshape();
  SymbolVar length = x.symshape();
  for (int i = 0; i < 4200; ++i) length = (length + 7) / (w + 1);
  AsyncExecutable& func = subject.compile(opr::abs(-opr::slice(x, subject.integers({0}), length)));
  EXPECT_EQ(values_of(subject.run({{"h", 30}, {"w", 2}}).value()), (Floats{0, 1, 2}));
  EXPECT_FALSE(func.summary().dynamic_tensors.empty());
}

}  // namespace
}  // namespace inlay::test
