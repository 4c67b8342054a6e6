// What a budget and `lean` promise, on networks small enough to reason about.

#include <algorithm>

#include "inlay/inlay.h"
#include "support/graphs.h"
#include "tiling/window_operators.h"

namespace inlay::test {
namespace {

constexpr size_t kSide = 96;
constexpr size_t kChannels = 16;
constexpr size_t kImageBytes = kSide * kSide * kChannels * sizeof(float);

class Budget : public testing::Test {
 protected:
  SymbolVar constant(const TensorShape& shape) {
    const std::shared_ptr<HostTensorND> values = random_tensor(shape, ++seed_);
    for (size_t i = 0; i < shape.total_nr_elems(); ++i) values->ptr<float>()[i] /= 8;
    return opr::ImmutableTensor::make(*graph, *values);
  }

  SymbolVar conv(SymbolVar x, size_t channels = kChannels) {
    const SymbolVar filter = constant({channels, x.shape()[1], 3, 3});
    return opr::relu(opr::Convolution::make(x, filter, {.pad_h = 1, .pad_w = 1}));
  }

  /// Plans `y` with the present options, and expects the values that the plain plan gives.
  PlanSummary run(SymbolVar y) {
    const auto compute_with = [&](const GraphOptions& options) {
      const GraphOptions kept = std::exchange(graph->options(), options);
      const auto func = graph->compile({}, {.outputs = {y}});
      graph->options() = kept;
      func->bind_output(y, HostTensorND({}, y.shape()));
      func->run();
      return std::pair(func->summary(), values_of(func->output(y)));
    };
    const auto [plain_summary, expected] = compute_with({.threads = 1});
    plain = plain_summary;
    const auto [summary, actual] = compute_with(graph->options());
    const float largest = std::max(std::ranges::max(expected), -std::ranges::min(expected));
    EXPECT_GT(largest, 0);
    size_t wrong = 0;
    for (size_t i = 0; i < expected.size(); ++i)
      wrong += std::abs(actual[i] - expected[i]) <= 1e-5 * largest ? 0 : 1;
    EXPECT_EQ(wrong, 0U);
    return summary;
  }

  static size_t count_steps(const PlanSummary& plan, const std::string& op) {
    return static_cast<size_t>(std::ranges::count(plan.steps, op, &PlanSummary::Step::op));
  }

  size_t least_budget(SymbolVar y) {
    graph->options().memory_budget = 0;
    try {
      run(y);
    } catch (const NotEnoughMemory& error) {
      graph->options().memory_budget = error.needed_bytes();
      return error.needed_bytes();
    }
    return 0;
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  SymbolVar image = input(*graph, *random_tensor({1, 3, kSide, kSide}));
  PlanSummary plain;

 private:
  uint32_t seed_ = 0;
};

TEST_F(Budget, IsOffByDefaultAndUnusedWhereThePlainPlanFits) {
  const SymbolVar y = conv(conv(conv(image)), 2);
  EXPECT_EQ(run(y).arena_bytes, 2 * kImageBytes);
  graph->options().memory_budget = 2 * kImageBytes;
  const PlanSummary plan = run(y);
  EXPECT_EQ(plan.arena_bytes, 2 * kImageBytes);
  EXPECT_EQ(count_steps(plan, "loop"), 0U);
}

TEST_F(Budget, ChainHoldsThreeRowsOfEachTensor) {
  const SymbolVar y = conv(conv(conv(image)), 2);
  // Two rows of both are carried, and for a moment both are in their buffers with one more.
  EXPECT_LE(least_budget(y), 10 * kImageBytes / kSide);
  const PlanSummary plan = run(y);
  const auto loop = std::ranges::find(plan.steps, "loop", &PlanSummary::Step::op);
  ASSERT_NE(loop, plan.steps.end());
  EXPECT_EQ(loop->body.size(), 3U);
  Dim flops = 0;
  for (const PlanSummary::Step& step : plain.steps) flops = flops + step.flops;
  EXPECT_EQ(loop->flops, flops);
  for (const PlanSummary::Chunk& chunk : plan.arenas[0].chunks) {
    EXPECT_EQ(chunk.vars.back().kind, PlanSummary::Var::Kind::kRows);
    EXPECT_LE(chunk.offset + chunk.size, plan.arena_bytes);
  }
}

TEST_F(Budget, IsAnnouncedOnceWithItsTrueSize) {
  graph->options().memory_budget = kImageBytes / 2;
  RoundLog log(*graph);
  const auto func = graph->compile({{opr::global_max_pool(conv(conv(image))), {}}});
  func->run().run();
  EXPECT_LE(func->arena_bytes(), kImageBytes / 2);
  EXPECT_EQ(log.take(), "cpu0=" + std::to_string(func->arena_bytes()) + " end");
}

TEST_F(Budget, RefusalNamesTheLeastSizeAndItsOperator) {
  const SymbolVar y = conv(opr::softmax(opr::softmax(conv(conv(image)), 2), 3).rename("across"), 2);
  const size_t least = least_budget(y);
  EXPECT_EQ(run(y).arena_bytes, least);
  graph->options().memory_budget = least - 1;
  expect_error<NotEnoughMemory>([&] { run(y); }, {std::to_string(least - 1), std::to_string(least), "conv"});
}

TEST_F(Budget, SweepListsSizesThatCanBeAskedFor) {
  const SymbolVar y = opr::global_average_pool(conv(opr::Pooling::make(conv(conv(image)), {}), 32));
  graph->options().sweep = true;
  const std::vector<PlanSummary::TradeOff> sweep = run(y).sweep;
  ASSERT_GT(sweep.size(), 3U);
  EXPECT_EQ(sweep[0].arena_bytes, plain.arena_bytes);
  EXPECT_EQ(sweep.back().arena_bytes, least_budget(y));
  graph->options().sweep = false;
  for (size_t i = 1; i < sweep.size(); ++i) {
    EXPECT_LT(sweep[i].arena_bytes, sweep[i - 1].arena_bytes);
    EXPECT_GT(sweep[i].relative_time, sweep[i - 1].relative_time);
    EXPECT_LE(sweep[i].relative_time, 4);
    graph->options().memory_budget = sweep[i].arena_bytes;
    EXPECT_EQ(graph->compile({}, {.outputs = {y}})->summary().trade_off.relative_time,
              sweep[i].relative_time);
  }
}

TEST_F(Budget, LeanCostsLittleAndGivesWayToABudget) {
  const SymbolVar y = conv(conv(conv(image, 8), 8), 2);
  graph->options().lean = true;
  const PlanSummary lean = run(y);
  EXPECT_LT(lean.arena_bytes, plain.arena_bytes / 2);
  EXPECT_LE(lean.trade_off.relative_time, 1.1);
  const size_t least = least_budget(y);
  EXPECT_LT(least, lean.arena_bytes);
  EXPECT_EQ(run(y).arena_bytes, least);
}

TEST_F(Budget, UsersOperatorTakesPartOnlyIfItDeclaresWindows) {
  const SymbolVar tiled = row_energy(blur_rows(conv(image)));
  EXPECT_LT(least_budget(tiled), kImageBytes / 4);
  EXPECT_EQ(count_steps(run(tiled), "blur_rows"), 0U);
  const SymbolVar whole = row_energy(blur_rows(conv(image), false));
  EXPECT_GE(least_budget(whole), 2 * kImageBytes);
  EXPECT_EQ(count_steps(run(whole), "blur_rows"), 1U);
}

TEST_F(Budget, WrongWindowsAreRefused) {
  class Backward final : public CustomOperator {
    std::string_view name() const override { return "backward"; }
    OperatorTraits traits() const override { return {.pure = true}; }
    VarTypes infer(InferContext& context) const override {
      return {{dtype::Float32(), context.input(0).shape}};
    }
    std::vector<Split> splits(std::span<const VarType>, std::span<const VarType>) const override {
      return {{size_t{2}, {InputWindow{.axis = 2, .step = -1}}}};
    }
    void execute(KernelContext&) const override {}
  };
  graph->options().lean = true;
  const SymbolVar y = inlay::apply(std::make_shared<const Backward>(), {conv(image)})[0];
  expect_error([&] { graph->compile({{y, {}}})->arena_bytes(); }, {"backward", "window"});
}

TEST_F(Budget, FinishedRowsOverwriteTheirInput) {
  // Each mean needs all of its input, so that has to be whole; the block between two of them needs no second
  // image.
  const auto centered = [](SymbolVar x) { return x - opr::global_average_pool(x); };
  SymbolVar x = blur_rows(image, false);
  x = centered(opr::Concat::make({x, x * 2.0F, x * 3.0F, x * 4.0F}, 1));
  for (int block = 0; block < 4; ++block) x = centered(x + conv(conv(x, 24), 12));
  graph->options().memory_budget = kImageBytes * 12 / kChannels * 3 / 2;
  const PlanSummary plan = run(conv(x, 1));
  EXPECT_EQ(plan.trade_off.recomputed, 0U);
}

TEST_F(Budget, SqueezeAndExciteMakesItsInputTwice) {
  const SymbolVar features = conv(image);
  const SymbolVar y = conv(features * opr::sigmoid(opr::global_average_pool(features)), 8);
  graph->options().memory_budget = kImageBytes / 4;
  EXPECT_EQ(run(y).trade_off.recomputed, 1U);
}

TEST_F(Budget, SkipConnectionIsMadeAgain) {
  const SymbolVar skip = conv(image);
  const SymbolVar context = blur_rows(conv(skip, 1), false);
  const SymbolVar y = conv(opr::Concat::make({skip, context}, 1), 8);
  graph->options().memory_budget = kImageBytes / 2;
  EXPECT_EQ(run(y).trade_off.recomputed, 1U);
}

TEST_F(Budget, AttentionGoesByHeads) {
  constexpr size_t kTokens = 64;
  constexpr size_t kWidth = 256;
  const SymbolVar x = input(*graph, *random_tensor({1, kTokens, kWidth}));
  const auto project = [&] { return opr::matmul(x, constant({kWidth, kWidth})) + constant({kWidth}); };
  const SymbolVar y =
      opr::Attention::make({project(), project(), project()}, {.query_heads = 8, .key_heads = 8}).output;
  // By tokens, all keys and values would have to be whole.
  graph->options().memory_budget = kTokens * kWidth * sizeof(float) / 2;
  EXPECT_EQ(count_steps(run(y), "loop"), 1U);
}

TEST_F(Budget, MlpGoesByTokens) {
  const SymbolVar x = input(*graph, *random_tensor({1000, 32}));
  const SymbolVar hidden = opr::tanh(opr::matmul(opr::layer_norm(x, {}, {}, {}), constant({32, 128})));
  graph->options().memory_budget = 20 * 128 * sizeof(float);
  EXPECT_EQ(count_steps(run(x + opr::matmul(opr::rms_norm(hidden, {}, {}), constant({128, 32}))), "loop"),
            1U);
}

TEST_F(Budget, OperatorsWithoutWindowsGoByBatch) {
  const SymbolVar batch = input(*graph, *random_tensor({8, 3, 16, 16}));
  const SymbolVar y = conv(opr::layer_norm(conv(batch), {}, {}, {.axis = 1}), 2);
  graph->options().memory_budget = 2 * 16 * 16 * kChannels * sizeof(float);
  EXPECT_EQ(count_steps(run(y), "loop"), 1U);
}

TEST_F(Budget, VarsThatTheUserWatchesStayWhole) {
  const SymbolVar middle = conv(conv(image));
  const SymbolVar y = opr::global_max_pool(conv(conv(middle)));
  const Floats expected = values_of(compute(middle));
  graph->options().lean = true;
  HostTensorND fetched;
  const auto func = graph->compile({copy_to(middle, fetched), {y, {}}});
  func->run();
  EXPECT_EQ(values_of(fetched), expected);
  EXPECT_LT(func->arena_bytes(), kImageBytes * 3 / 2);
}

TEST_F(Budget, ReductionOfNoRowsHasItsUsualResult) {
  const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {Dim::symbol("n"), 8});
  const SymbolVar y =
      opr::Reduce::make(opr::softmax(opr::matmul(x, constant({8, 64})), 1), opr::Reduce::Mode::SUM, 0);
  graph->options().max_dims = {{"n", 4096}};
  graph->options().memory_budget = 16 << 10;
  graph->options().poison_dead_memory = true;
  HostTensorND sums;
  const auto func = graph->compile({copy_to(y, sums)});
  func->bind_input(x, *random_tensor({0, 8}));
  func->run();
  EXPECT_EQ(values_of(sums), Floats(64, 0));
}

}  // namespace
}  // namespace inlay::test
