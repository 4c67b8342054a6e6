// Graphs and uses that the random ones do not reach.

#include <cstdlib>
#include <cstring>
#include <thread>

#include "inlay/inlay.h"
#include "support/graphs.h"
#include "tiling/every_budget.h"
#include "tiling/window_operators.h"

namespace inlay::test {
namespace {

class BudgetCorner : public testing::Test {
 protected:
  SymbolVar constant(const TensorShape& shape) {
    return opr::ImmutableTensor::make(*graph, *random_tensor(shape, ++seed_));
  }
  SymbolVar declare(Dims shape) {
    return opr::Input::make(*graph, dtype::Float32(), std::move(shape), {}, opr::Input::Unbounded::kReplan);
  }
  /// Its middle is far larger than its ends.
  SymbolVar mlp(SymbolVar x) {
    return opr::matmul(opr::layer_norm(opr::matmul(x, constant({8, 256})), {}, {}, {}), constant({256, 8}));
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();

 private:
  uint32_t seed_ = 0;
};

TEST_F(BudgetCorner, DepthwiseConvolutionOfBoundedChannels) {
  const SymbolVar x = declare({1, Dim::symbol("channels"), 12, 12});
  const SymbolVar smooth = opr::average_pool(x, {{2, 2}});
  const SymbolVar mixed = opr::conv(smooth, constant({128, 1, 3, 3}), {}, {.groups = 128});
  const SymbolVar y = opr::softmax(opr::softmax(mixed, 2), 3);
  graph->options().max_dims = {{"channels", 128}};
  EXPECT_GT(check_every_budget(*graph, {{x}, {y}, {{{"channels", 128}}}}).with_loops, 0U);
}

TEST_F(BudgetCorner, WorkMayOverflowWhereSizesDoNot) {
  constexpr int64_t kRows = 1'000'000'000;
  const SymbolVar x = declare({Dim::symbol("rows"), 8});
  const SymbolVar tokens = mlp(x).reshape({1, 1, Dim::symbol("rows"), 8});
  const SymbolVar y = opr::Attention::make({tokens, tokens, tokens}, {}).output;
  graph->options().max_dims = {{"rows", kRows}};
  const size_t plain = graph->compile({}, {.outputs = {y}})->arena_bytes();
  graph->options().lean = true;
  EXPECT_LT(graph->compile({}, {.outputs = {y}})->arena_bytes(), plain / 8);
}

TEST_F(BudgetCorner, WorkOfALoopMayOverflowWhereThatOfItsStepsDoesNot) {
  const auto declare_square = [&] { return declare({1 << 17, 1 << 17}); };
  SymbolVar x = declare({1 << 22, 1 << 17});
  for (int layer = 0; layer < 80; ++layer) x = opr::matmul(x, declare_square());
  graph->options().sweep = true;
  EXPECT_GT(graph->compile({}, {.outputs = {x}})->summary().sweep.back().loops, 0U);
}

TEST_F(BudgetCorner, CopyOfAWindowIsNoLargerThanItsInput) {
  // Each row sums all of those up to it in a narrow input.
  const SymbolVar x = declare({1024, 8});
  const SymbolVar sums = sum_windows({{x, {.first = -1'000'000}}}, 1024);
  graph->options().memory_budget = 64 << 10;
  EXPECT_LE(graph->compile({}, {.outputs = {mlp(sums)}})->arena_bytes(), 64U << 10);
}

TEST_F(BudgetCorner, EachShapeGetsAPlanWithinTheBudget) {
  constexpr size_t kBudget = 64 << 10;
  const SymbolVar x = declare({Dim::symbol("rows"), 8});
  const SymbolVar y = opr::softmax(mlp(x), 0);
  HostTensorND expected;
  HostTensorND actual;
  const auto plain = graph->compile({copy_to(y, expected)});
  graph->options().memory_budget = kBudget;
  const auto tiled = graph->compile({copy_to(y, actual)});
  for (const size_t rows : {500, 4, 100'000, 0, 900, 500}) {
    tiled->bind_input(x, *random_tensor({rows, 8}));
    if (rows * 8 * sizeof(float) > kBudget) {
      EXPECT_THROW(tiled->run(), NotEnoughMemory);
      continue;
    }
    plain->bind_input(x, *random_tensor({rows, 8}));
    plain->run();
    EXPECT_LE(tiled->run().arena_bytes(), kBudget);
    EXPECT_EQ(values_of(actual), values_of(expected));
  }
}

TEST_F(BudgetCorner, ForksRunOneLoopAtOnce) {
  const SymbolVar x = input(*graph, *random_tensor({500, 8}));
  const SymbolVar y = mlp(x);
  const Floats expected = values_of(compute(y));
  graph->options().memory_budget = 32 << 10;
  const auto func = graph->compile({}, {.outputs = {y}});
  EXPECT_EQ(func->summary().trade_off.loops, 1U);
  const auto run_and_check = [&](const std::unique_ptr<AsyncExecutable>& fork) {
    fork->bind_output(y, HostTensorND({}, y.shape()));
    for (int run = 0; run < 4; ++run) EXPECT_EQ(values_of(fork->run().output(y)), expected);
  };
  const std::jthread other(run_and_check, func->fork());
  run_and_check(func);
}

TEST_F(BudgetCorner, SlicedWeightsAreLoadedOnceForAllPlans) {
  int loads = 0;
  const auto recipe = std::make_shared<const Constant>(dtype::Float32(), TensorShape{8, 1024}, [&] {
    ++loads;
    return *random_tensor({8, 1024});
  });
  const SymbolVar x = input(*graph, *random_tensor({64, 8}));
  const SymbolVar wide = opr::softmax(opr::matmul(x, opr::ImmutableTensor::make(*graph, recipe)), 0);
  const SymbolVar y = opr::Reduce::make(wide, opr::Reduce::Mode::MAX, 0);
  graph->options().memory_budget = 16 << 10;
  const auto first = graph->compile({{y, {}}});
  first->run();
  EXPECT_EQ(loads, 1);
  graph->compile({{y, {}}})->run();
  EXPECT_EQ(loads, 1);
}

TEST_F(BudgetCorner, SumOfManyPiecesKeepsItsPrecision) {
  constexpr int64_t kRows = 3000;
  const SymbolVar x = declare({1, 8});
  const SymbolVar rows = opr::Broadcast::make(x, opr::integers(*graph, {kRows, 8}));
  const SymbolVar wide = opr::softmax(opr::matmul(rows, constant({8, 1024})), 1) + 1;
  const SymbolVar y = opr::Reduce::make(wide, opr::Reduce::Mode::SUM, 0);
  EXPECT_GT(check_every_budget(*graph, {{x}, {y}, {{}}, 4e-6}).with_loops, 0U);
}

/// The identity, with a kernel on `KeepingDevice` alone.
class Keep final : public Operator {
  std::string_view name() const override { return "keep"; }
  OperatorTraits traits() const override { return {.pure = true}; }
  VarTypes infer(InferContext& context) const override {
    return {{dtype::Float32(), context.input(0).shape}};
  }
  std::vector<Split> splits(std::span<const VarType>, std::span<const VarType>) const override {
    return {{size_t{0}, {InputWindow()}}};
  }
};

class KeepKernel final : public Kernel {
  void run(KernelContext& context) const override {
    std::memcpy(context.output(0).raw_ptr(), context.input(0).raw_ptr(),
                context.input(0).layout().span().dist_byte());
  }
};

class KeepingDevice final : public Device {
 public:
  KeepingDevice() : Device({}) {}
  void* allocate(size_t bytes, size_t alignment) override {
    return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  }
  void release(void* address) override { std::free(address); }
  void copy_to_device(void* address, const void* host, size_t bytes) override {
    std::memcpy(address, host, bytes);
  }
  void copy_to_host(void* host, const void* address, size_t bytes) override {
    std::memcpy(host, address, bytes);
  }
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request, const Backend& cpu) override {
    return request.op->name() == "keep" ? std::make_unique<KeepKernel>() : cpu.make_kernel(request);
  }
};

TEST_F(BudgetCorner, OperatorThatOnlyItsDeviceCanRunEndsALoop) {
  static const CompNode kDevice = CompNode::add("keeping0", std::make_shared<KeepingDevice>());
  graph->options().default_comp_node = kDevice;
  const SymbolVar x = declare({200, 8});
  const SymbolVar kept = inlay::apply(std::make_shared<const Keep>(), {opr::matmul(x, constant({8, 64}))})[0];
  const SymbolVar y = mlp(opr::matmul(kept, constant({64, 8})));
  EXPECT_GT(check_every_budget(*graph, {{x}, {y}, {{}}}).with_loops, 0U);
}

}  // namespace
}  // namespace inlay::test
