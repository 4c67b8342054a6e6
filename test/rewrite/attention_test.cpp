#include "inlay/opr/attention.h"

#include <algorithm>
#include <limits>
#include <random>

#include "inlay/opr/blas.h"
#include "inlay/opr/normalization.h"
#include "rewrite_check.h"

namespace inlay::test {
namespace {

using opr::matmul;
using opr::where;

constexpr float kHidden = -std::numeric_limits<float>::infinity();
constexpr float kLowest = std::numeric_limits<float>::lowest();

SymbolVar weights(SymbolVar scores) { return opr::softmax(scores, -1); }

SymbolVar guarded(SymbolVar p) {
  return where(opr::Elemwise::make({p}, opr::Elemwise::Mode::ISNAN), p.make_scalar_dt(0), p);
}

// From (batch, length, heads * 8) and back.
SymbolVar split_heads(SymbolVar x) {
  const Dims& shape = x.type().shape;
  return shuffle(x.reshape({shape[0], shape[1], floor_div(shape[2], 8), 8}), {0, 2, 1, 3});
}
SymbolVar join_heads(SymbolVar x) {
  const Dims& shape = x.type().shape;
  return shuffle(x, {0, 2, 1, 3}).reshape({shape[0], shape[2], shape[1] * shape[3]});
}

SymbolVar repeat_heads(SymbolVar x, int times) {
  const Dims& s = x.type().shape;
  const SymbolVar wide = opr::integers(x.graph(), {s[0], s[1], times, s[2], s[3]});
  return opr::Broadcast::make(x.reshape({s[0], s[1], 1, s[2], s[3]}), wide)
      .reshape({s[0], s[1] * times, s[2], s[3]});
}

/// Two samples of four heads, with 5 queries and 7 keys.
class FuseAttention : public RewriteTest {
 protected:
  SymbolVar scores() const { return matmul(q_, shuffle(k_, {0, 1, 3, 2})); }
  SymbolVar attend(SymbolVar probabilities) const { return join_heads(matmul(probabilities, v_)); }

  void expect_fused(SymbolVar result) {
    compare({result});
    EXPECT_EQ(count("attention"), 1u);
    EXPECT_EQ(count("matmul") + count("softmax"), 0u);
  }
  // The arena then holds the result alone.
  void expect_one_step(SymbolVar result) {
    expect_fused(result);
    EXPECT_EQ(plan_.arena_bytes, static_cast<size_t>(product(result.type().shape).value()) * sizeof(float));
  }
  void expect_unfused(const SymbolVarArray& outputs) {
    compare(outputs);
    EXPECT_EQ(count("attention"), 0u);
  }

  /// Hides all keys from one query, and some from the others.
  SymbolVar mask_with_a_blind_query() {
    std::vector<bool> visible;
    for (int i = 0; i < 35; ++i) visible.push_back(i / 7 != 1 && i % 3 != 0);
    return input(*graph_, tensor_of<bool>({5, 7}, visible));
  }

  SymbolVar q_ = split_heads(floats({2, 5, 32}));
  SymbolVar k_ = split_heads(floats({2, 7, 32}));
  SymbolVar v_ = split_heads(floats({2, 7, 32}));
};

TEST_F(FuseAttention, Scalings) {
  expect_one_step(attend(weights(scores())));
  expect_one_step(attend(weights(scores() * 0.3F)));
  expect_one_step(attend(weights(scores() / 3.F)));
  expect_one_step(attend(weights(0.3F * (scores() + floats({7})))));
  expect_one_step(attend(weights(scores() * floats({4, 1, 1}))));
  expect_one_step(attend(weights(scores() * 0.F)));
  expect_one_step(attend(weights(matmul(q_ / 3.F, shuffle(k_ * 2.F, {0, 1, 3, 2})))));
  const SymbolVar turned = shuffle(k_.reshape({-1, 7, 8}), {0, 2, 1}).reshape({2, 4, 8, 7});
  expect_one_step(attend(weights(matmul(q_ * 0.6F, turned * 0.6F))));
}

TEST_F(FuseAttention, MasksOfAnyShape) {
  for (const TensorShape& shape : {TensorShape{7}, {5, 1}, {5, 7}, {2, 1, 1, 7}, {4, 5, 7}, {2, 4, 5, 7}}) {
    SCOPED_TRACE(shape.to_string());
    expect_one_step(attend(weights(scores() + floats(shape))));
    expect_one_step(attend(weights(where(bools(shape), scores(), number(kHidden)))));
    expect_one_step(attend(weights(where(bools(shape), number(-3), scores()))));
    expect_one_step(attend(weights(where(bools(shape), number(0), number(kLowest)) + scores())));
  }
}

TEST_F(FuseAttention, SeveralSteps) {
  const SymbolVar capped = opr::tanh(scores() / 2.F) * 2.F;
  const SymbolVar masked = where(bools({5, 7}), capped, number(kLowest)) - floats({2, 1, 1, 7});
  expect_one_step(attend(weights(opr::max(masked, number(-0.5F)))));
  expect_one_step(attend(weights(opr::clip(masked, -0.5F, -kLowest))));
}

TEST_F(FuseAttention, QueriesThatSeeNoKey) {
  for (const float hidden : {kHidden, kLowest}) {
    const SymbolVar p = weights(scores() + where(mask_with_a_blind_query(), number(0), number(hidden)));
    expect_one_step(attend(p));
    expect_one_step(attend(guarded(p)));
  }
}

TEST_F(FuseAttention, ScoresThatAreNotFinite) {
  for (const float odd : {-kHidden, std::numeric_limits<float>::quiet_NaN()}) {
    for (const int queries : {1, 5}) {
      const SymbolVar s = matmul(interval(q_, 2, 0, queries), shuffle(k_, {0, 1, 3, 2}));
      const SymbolVar p = weights(where(bools({2, 4, 1, 7}), s, number(odd)));
      expect_one_step(attend(p));
      expect_one_step(attend(guarded(p)));
    }
  }
}

TEST_F(FuseAttention, GroupedHeadsAreNotRepeated) {
  for (const size_t groups : {1, 2}) {
    k_ = repeat_heads(floats({2, groups, 7, 8}), static_cast<int>(4 / groups));
    v_ = repeat_heads(split_heads(floats({2, 7, groups * 8})), static_cast<int>(4 / groups));
    expect_one_step(attend(weights(scores() * 0.3F + floats({4, 5, 7}))));
    const SymbolVar turned = shuffle(k_.reshape({-1, 7, 8}), {0, 2, 1}).reshape({2, 4, 8, 7});
    expect_one_step(attend(weights(matmul(q_ * 0.6F, turned * 0.6F))));
  }
}

TEST_F(FuseAttention, TiledHeadsAreNotGroups) {
  k_ = floats({2, 1, 2, 7, 8}).broadcast({2, 2, 2, 7, 8}).reshape({2, 4, 7, 8});
  expect_fused(attend(weights(scores())));
}

TEST_F(FuseAttention, HeadsMergedWithTheBatch) {
  const auto merged = [](SymbolVar x) { return x.reshape({8, -1, 8}); };
  const SymbolVar s = matmul(merged(q_), shuffle(merged(k_), {0, 2, 1}));
  const SymbolVar masked = (s.reshape({2, 4, 5, 7}) + floats({2, 1, 5, 7})).reshape({8, 5, 7});
  for (const SymbolVar logits : {s, masked, s + floats({8, 1, 7})}) {
    expect_one_step(join_heads(matmul(weights(logits), merged(v_)).reshape({2, 4, 5, 8})));
  }
}

TEST_F(FuseAttention, PackedProjectionsWithTheLengthFirst) {
  const SymbolVar packed = floats({5, 2, 96});
  const auto part = [&](int i) {
    return shuffle(interval(packed, 2, 32 * i, 32 * i + 32).reshape({5, 8, 8}), {1, 0, 2})
        .reshape({2, 4, 5, 8});
  };
  const SymbolVar p = weights(matmul(part(0) * 0.6F, shuffle(part(1), {0, 1, 3, 2})));
  expect_one_step(shuffle(matmul(p, part(2)), {2, 0, 1, 3}).reshape({10, 32}));
}

TEST_F(FuseAttention, OtherRanks) {
  const auto heads_first = [&](size_t length) { return shuffle(floats({length, 6, 8}), {1, 0, 2}); };
  const SymbolVar p = weights(matmul(heads_first(4), shuffle(heads_first(7), {0, 2, 1})));
  expect_one_step(shuffle(matmul(p, heads_first(7)), {1, 0, 2}).reshape({4, 48}));
  expect_one_step(matmul(weights(matmul(floats({4, 3}), floats({3, 9}))), floats({9, 16})));
  expect_one_step(
      matmul(weights(matmul(floats({4, 3}), floats({2, 3, 9})) + floats({3, 1, 1, 9})), floats({9, 16})));
}

TEST_F(FuseAttention, TheComposedOperator) {
  for (const size_t groups : {4, 2, 1}) {
    const opr::Attention::Inputs plain{floats({2, 5, 32}), floats({2, 7, groups * 8}),
                                       floats({2, 7, groups * 8})};
    opr::Attention::Param param{.query_heads = 4, .key_heads = static_cast<int64_t>(groups)};
    expect_one_step(opr::Attention::make(plain, param).output);
    opr::Attention::Inputs masked = plain;
    masked.mask = mask_with_a_blind_query();
    param.softcap = 2;
    param.is_causal = true;
    expect_fused(opr::Attention::make(masked, param).output);
    EXPECT_EQ(refusals("strides cannot express it"), 0u);
  }
}

TEST_F(FuseAttention, WritesOverTheQueries) {
  q_ = split_heads(opr::exp(floats({2, 5, 32})));
  expect_one_step(attend(weights(scores() * 0.3F)));
}

TEST_F(FuseAttention, SparesQueriesThatAreAlsoKeys) {
  q_ = k_ = v_ = split_heads(opr::tanh(floats({1, 70, 16})));
  expect_fused(attend(weights(scores())));
}

TEST_F(FuseAttention, BoundedAndUnboundedDims) {
  const Dim batch = Dim::symbol("batch");
  const Dim length = Dim::symbol("length");
  const Dim keys = Dim::symbol("keys");
  const auto hosts = std::array{random_tensor({1, 1, 32}), random_tensor({1, 1, 16}), random_tensor({1, 1})};
  const auto symbolic = [&](size_t i, Dims shape) {
    return opr::Host2DeviceCopy::make_symbolic(*graph_, hosts[i], std::move(shape));
  };
  q_ = split_heads(symbolic(0, {batch, length, 32}));
  k_ = repeat_heads(split_heads(symbolic(1, {batch, keys, 16})), 2);
  v_ = repeat_heads(split_heads(-symbolic(1, {batch, keys, 16})), 2);
  const SymbolVar result = attend(weights(scores() * 0.3F + symbolic(2, {length, keys})));
  for (const bool is_bounded : {false, true}) {
    if (is_bounded) graph_->options().max_dims = {{"batch", 3}, {"length", 80}, {"keys", 80}};
    for (const auto& [b, m, n] : {std::array<size_t, 3>{1, 1, 80}, {3, 70, 1}, {2, 5, 0}, {0, 3, 3}}) {
      *hosts[0] = *random_tensor({b, m, 32}, 1);
      *hosts[1] = *random_tensor({b, n, 16}, 2);
      *hosts[2] = *random_tensor({m, n}, 3);
      expect_fused(result);
    }
  }
  EXPECT_EQ(plan_.arena_bytes, size_t{3} * 80 * (32 + 16) * sizeof(float));
}

TEST_F(FuseAttention, RandomArrangements) {
  std::minstd_rand random(5);
  const auto pick = [&](size_t most) { return 1 + random() % most; };
  const auto any_order = [&] {
    std::vector<int> order{0, 1, 2, 3};
    std::ranges::shuffle(order, random);
    return order;
  };
  // Stored in any order, and perhaps scaled or taken through other shapes on the way.
  const auto operand = [&](const TensorShape& shape) {
    const std::vector<int> order = any_order();
    TensorShape stored = shape;
    for (size_t axis = 0; axis < 4; ++axis) stored[static_cast<size_t>(order[axis])] = shape[axis];
    SymbolVar x = opr::tanh(floats({stored[0] * stored[1], stored[2] * stored[3]}));
    if (pick(3) == 1) x = x * 0.7F;
    if (pick(3) == 1) x = shuffle(x, {1, 0});
    x = shuffle(x.reshape(stored), order);
    if (pick(3) == 1) x = x / 1.3F;
    return pick(3) == 1 ? shuffle(x.reshape({-1, shape[2], shape[3]}), {0, 2, 1}).reshape(shape) : x;
  };
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    const auto [batch, groups, times, m, n, size] =
        std::array{pick(2), pick(3), pick(3), pick(8), pick(4), pick(3)};
    q_ = operand({batch, groups * times, m, size});
    k_ = repeat_heads(operand({pick(batch), groups, n, size}), static_cast<int>(times));
    v_ = repeat_heads(operand({batch, groups, n, pick(3)}), static_cast<int>(times));
    expect_fused(shuffle(matmul(weights(scores() + floats({m, n})), v_), any_order()).flatten());
  }
}

TEST_F(FuseAttention, KeepsValuesThatOthersRead) {
  const SymbolVar s = scores();
  const SymbolVar p = weights(s * 0.3F);
  expect_unfused({attend(p), p});
  expect_unfused({attend(p), s});
  expect_unfused({attend(guarded(p)), p});
  const SymbolVar unjoined = matmul(p, v_);
  compare({join_heads(unjoined), unjoined});
  EXPECT_EQ(count("attention"), 1u);
  p.node()->add_flag(VarFlag::NO_MEM_RECLAIM);
  expect_unfused({attend(p)});
}

TEST_F(FuseAttention, LeavesNearMissesAlone) {
  expect_unfused({attend(opr::softmax(scores(), 2))});
  expect_unfused({attend(opr::log_softmax(scores(), -1))});
  expect_unfused({attend(weights(floats({7}) - scores()))});
  expect_unfused({attend(weights(where(bools({7}), scores(), floats({7}))))});
  expect_unfused({attend(where(bools({7}), number(0), weights(scores())))});
  expect_unfused({matmul(floats({3, 5}), weights(scores()))});
  expect_unfused({matmul(weights(scores()), floats({7}))});
  expect_unfused({matmul(weights(scores()), floats({7, 513}))});
  expect_unfused({attend(weights(scores().reshape({2, 4, 7, 5})).reshape({2, 4, 5, 7}))});
  graph_->options().fusion.attention = false;
  expect_unfused({attend(weights(scores()))});
}

}  // namespace
}  // namespace inlay::test
