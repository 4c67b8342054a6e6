#include <algorithm>
#include <numeric>
#include <random>

#include "inlay/opr/blas.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/rearrange.h"
#include "rewrite_check.h"

namespace inlay::test {
namespace {

constexpr size_t kBatch = 2;
constexpr size_t kLength = 5;
constexpr size_t kHeads = 4;
constexpr size_t kHeadSize = 8;
constexpr size_t kWidth = kHeads * kHeadSize;
constexpr size_t kShareBytes = kBatch * kLength * kWidth * sizeof(float);

class SplitProducts : public RewriteTest {
 protected:
  using Projection = SymbolVar (*)(SymbolVar joint, const Dim& batch, const Dim& length, int which);

  // `project` picks Q, K or V from the joint projection, as (batch, heads, length, size).
  void expect_three_products_for_attention(Projection project) {
    const auto host = random_tensor({kBatch, kLength, 16}, 1);
    const Dim batch = Dim::symbol("batch");
    const Dim length = Dim::symbol("length");
    const SymbolVar x = opr::Host2DeviceCopy::make_symbolic(*graph_, host, {batch, length, 16});
    const SymbolVar joint = dense(x.reshape({-1, 16}), 3 * kWidth);
    const auto part = [&](int which) { return project(joint, batch, length, which); };
    const SymbolVar scores = opr::matmul(part(0), shuffle(part(1), {0, 1, 3, 2}));
    const SymbolVar result = shuffle(opr::matmul(opr::softmax(scores, -1), part(2)), {0, 2, 1, 3});
    const auto check = [&] {
      expect_products({result}, 3);
      EXPECT_EQ(count("attention"), 1u);
      EXPECT_EQ(count("copy") + count("split") + count("subtensor"), 0u);
      // The result lies over Q.
      EXPECT_EQ(plan_.arena_bytes, 3 * kShareBytes);
    };
    graph_->options().fixed_dims = {{"batch", kBatch}, {"length", kLength}};
    check();
    graph_->options().fixed_dims.clear();
    graph_->options().max_dims = {{"batch", kBatch}, {"length", kLength}};
    check();
    *host = *random_tensor({1, 3, 16}, 2);
    check();
  }

  SymbolVar x_ = floats({kBatch, kLength, 16});
};

TEST_F(SplitProducts, ThirdsOfTheLastAxis) {
  expect_three_products_for_attention([](SymbolVar joint, const Dim& batch, const Dim& length, int which) {
    const SymbolVarArray thirds = opr::split_evenly(joint.reshape({batch, length, 3 * kWidth}), -1, 3);
    return shuffle(thirds[static_cast<size_t>(which)].reshape({batch, length, kHeads, kHeadSize}),
                   {0, 2, 1, 3});
  });
}

TEST_F(SplitProducts, AnIndexOnAnAxisMovedToTheFront) {
  expect_three_products_for_attention([](SymbolVar joint, const Dim& batch, const Dim& length, int which) {
    return at(shuffle(joint.reshape({batch, length, 3, kHeads, kHeadSize}), {2, 0, 3, 1, 4}), which);
  });
}

TEST_F(SplitProducts, InterleavedByHead) {
  expect_three_products_for_attention([](SymbolVar joint, const Dim& batch, const Dim& length, int which) {
    const SymbolVar heads = shuffle(joint.reshape({batch, length, kHeads, 3 * kHeadSize}), {0, 2, 1, 3});
    return opr::split_evenly(heads, -1, 3)[static_cast<size_t>(which)];
  });
}

TEST_F(SplitProducts, AGateBecomesAnEpilogue) {
  const SymbolVarArray halves = opr::split_evenly(dense(x_, 2 * kWidth), -1, 2);
  expect_products({halves[0] * opr::sigmoid(halves[0]) * halves[1]}, 2);
  EXPECT_EQ(plan_.arena_bytes, kShareBytes);
}

TEST_F(SplitProducts, NestedUnevenAndUnreadShares) {
  const SymbolVar joint = opr::tanh(dense(x_, 200) * constant({1, 200}));
  const SymbolVar rest = interval(joint, 2, 50, 190);
  expect_products({interval(joint, 2, 0, 33), interval(rest, 2, 0, 140, 2), interval(rest, 2, 1, 140, 2)}, 3);
  expect_products({interval(joint, 2, 7, 7 + kWidth)}, 1);
  EXPECT_EQ(plan_.arena_bytes, kShareBytes);
}

TEST_F(SplitProducts, AShareThatIsCutTooFineStaysWhole) {
  const SymbolVarArray halves = opr::split_evenly(dense(x_, 2 * kWidth), -1, 2);
  SymbolVarArray outputs = opr::split_evenly(halves[0], -1, 2);
  outputs.push_back(halves[1]);
  expect_products(outputs, 2);
}

TEST_F(SplitProducts, LeavesNearMissesAlone) {
  const SymbolVar joint = dense(x_, 96);
  const SymbolVar left = interval(joint, 2, 0, 48);
  expect_products({left, joint}, 1);
  expect_products({left, interval(joint, 2, 47, 96)}, 1);
  expect_products({left, interval(joint, 2, 48, 56)}, 1);
  expect_products({left, interval(at(joint, 1), 1, 48, 96)}, 1);
  expect_products({left, interval(joint, 2, 95, 47, -1)}, 1);
  expect_products(opr::split_evenly(joint, 0, 2), 1);
  expect_products(opr::split_evenly(joint.reshape({-1, 64}), -1, 2), 1);
  expect_products(opr::split_evenly(joint + floats({96}), -1, 2), 1);
  expect_products(opr::split_evenly(joint + constant({kLength, 1}), -1, 2), 1);
  expect_products(opr::split_evenly(opr::matmul(x_, floats({16, 96})), -1, 2), 1);
  expect_products(opr::split_evenly(dense(x_, 17 * 32), -1, 17), 1);
}

TEST_F(SplitProducts, RandomArrangements) {
  std::minstd_rand random(3);
  for (int round = 0; round < 40; ++round) {
    std::vector<Dim> factors{3, 4, 8, 1};
    std::ranges::shuffle(factors, random);
    const SymbolVar joint =
        dense(x_, 96).reshape({kBatch, kLength, factors[0], factors[1], factors[2], factors[3]});
    std::vector<int> order(6);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    const SymbolVar moved = shuffle(joint, order);
    const Dims& shape = moved.type().shape;
    const auto axis = static_cast<int>(std::ranges::find(shape, Dim(3)) - shape.begin());
    expect_products(opr::split_evenly(moved, axis, 3), 3);
  }
}

}  // namespace
}  // namespace inlay::test
