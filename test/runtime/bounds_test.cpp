// Bounds on dims, extern calls and the memory estimate.

#include <cmath>

#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

using Sizes = std::vector<size_t>;

// Fusion and in-place off, views on, and the result allocated separately.
class TestStorages : public testing::Test {
 protected:
  TestStorages() {
    graph->options().enable_fusion = false;
    graph->options().seq_opt.enable_inplace = false;
    graph->options().force_output_dynamic_alloc = true;
  }

  static SymbolVar chain(SymbolVar x) {
    return opr::log(
        opr::Padding::make(opr::relu(opr::exp(x).flatten()) + 1, {.front = {1}, .back = {1}, .value = 1}));
  }

  static void expect_chain_result(const HostTensorND& x, const HostTensorND& y) {
    const Floats inputs = values_of(x);
    const Floats got = values_of(y);
    ASSERT_EQ(y.shape(), TensorShape{inputs.size() + 2});
    EXPECT_EQ(got.front(), 0);
    EXPECT_EQ(got.back(), 0);
    for (size_t i = 0; i < inputs.size(); ++i)
      EXPECT_NEAR(got[i + 1], std::log(std::exp(inputs[i]) + 1), 1e-6);
  }

  PlanSummary summary_of(SymbolVar y) { return graph->compile({{y, {}}})->summary(); }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
};

TEST_F(TestStorages, Estimate) {
  const SymbolVar y = chain(input(*graph, *random_tensor({2, 4})));
  size_t kernels = 0;
  graph->event().register_receiver_permanent<event::BeforeKernel>([&](const auto&) { ++kernels; });
  const MemoryEstimate estimate = summary_of(y).estimate;
  EXPECT_EQ(estimate.unplanned.count, 5u);
  EXPECT_EQ(estimate.unplanned.bytes, 176u);
  EXPECT_EQ(estimate.planned.count, 3u);
  EXPECT_EQ(estimate.planned.bytes, 112u);
  EXPECT_EQ(estimate.storages, (Sizes{32, 40}));
  EXPECT_EQ(estimate.unknown_count, 0u);
  EXPECT_EQ(std::lround(estimate.percentage().value() * 10), 636);
  EXPECT_EQ(kernels, 0u);

  for (const Allocator allocator : {Allocator::kBest, Allocator::kIntervalColouring}) {
    graph->options().allocator = allocator;
    graph->options().alignment = 8;
    EXPECT_EQ(summary_of(y).arena_bytes, 72u);
    graph->options().alignment = 64;
    EXPECT_EQ(summary_of(y).arena_bytes, 128u);
  }
}

TEST_F(TestStorages, EstimateOfNothingHasNoRatio) {
  EXPECT_FALSE(summary_of(input(*graph, *random_tensor({2, 4}))).estimate.percentage());
}

TEST_F(TestStorages, ViewsOffMakesTheReshapeACopy) {
  graph->options().seq_opt.enable_mem_plan_opt = false;
  const MemoryEstimate estimate = summary_of(chain(input(*graph, *random_tensor({2, 4})))).estimate;
  EXPECT_EQ(estimate.unplanned.count, 6u);
  EXPECT_EQ(estimate.unplanned.bytes, 208u);
}

TEST_F(TestStorages, UpperBound) {
  const auto host = random_tensor({2, 1});
  const SymbolVar y = chain(opr::Host2DeviceCopy::make_symbolic(*graph, host, {2, n}));
  EXPECT_EQ(y.type().shape, Dims{2 * n + 2});
  for (const bool is_bounded : {true, false}) {
    graph->options().max_dims.clear();
    if (is_bounded) graph->options().max_dims["n"] = 4;
    RoundLog rounds(*graph);
    HostTensorND result;
    const auto func = graph->compile({copy_to(y, result)});
    for (const size_t extent : {4, 0, 1, 3, 2}) {
      *host = *random_tensor({2, extent});
      func->execute().wait();
      expect_chain_result(*host, result);
    }
    EXPECT_EQ(rounds.take(), is_bounded ? "cpu0=128 end" : "cpu0=0 end");
    EXPECT_EQ(func->plan_count(), 1u);
    EXPECT_EQ(func->summary().estimate.storages, is_bounded ? (Sizes{32, 40}) : Sizes{});
    EXPECT_EQ(func->summary().estimate.unknown_count, is_bounded ? 0u : 5u);
  }
}

TEST_F(TestStorages, NonMonotoneBound) {
  const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {n, m, max(n - m, 1)});
  const SymbolVar y = opr::exp(opr::exp(opr::exp(x)));
  graph->options().max_dims = {{"n", 20}, {"m", 5}};
  EXPECT_EQ(summary_of(y).estimate.storages, (Sizes{6000, 6000}));
  graph->options().bound_method = BoundMethod::kInterval;
  EXPECT_EQ(summary_of(y).estimate.storages, (Sizes{8000, 8000}));
  graph->options().max_dims = {{"m", 5}};
  EXPECT_EQ(summary_of(y).estimate.storages, Sizes{});
  EXPECT_EQ(summary_of(y).dynamic_tensors.at(0).reason, "its shape has a dim without a bound");
}

TEST_F(TestStorages, Extern) {
  std::vector<DeviceTensorND> retained;
  const ExternFunction twice = [&](auto inputs, auto outputs) {
    for (size_t i = 0; i < 6; ++i)
      outputs[0]->template ptr<float>()[i] = 2 * inputs[0]->template ptr<float>()[i];
    retained.push_back(*inputs[0]);
  };
  const auto host = counting({2, 3});
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, host);
  const auto call_twice = [&](const auto& callee) {
    return opr::ExternCall::make(callee, opr::ExternCall::make(callee, {x}, {x.type()}), {x.type()})[0];
  };
  register_extern_function("twice", twice);
  const PlanSummary trusted = summary_of(call_twice(std::string("twice")));
  EXPECT_EQ(trusted.estimate.storages, Sizes{24});
  const PlanSummary::Chunk& y = trusted.arenas.at(0).chunks.at(0);
  EXPECT_EQ(y.end_step - y.first_step, 2u);

  register_extern_function("twice", twice, {.may_retain_arguments = true});
  for (const SymbolVar z : {call_twice(std::string("twice")), call_twice(twice)}) {
    *host = *counting({2, 3});
    retained.clear();
    HostTensorND result;
    const auto func = graph->compile({copy_to(z, result)});
    EXPECT_EQ(func->summary().estimate.storages, Sizes{});
    func->run();
    EXPECT_EQ(values_of(result), (Floats{0, 4, 8, 12, 16, 20}));
    *host = *random_tensor({2, 3});
    func->run();
    EXPECT_EQ(values_of(retained.at(1)), (Floats{0, 2, 4, 6, 8, 10}));
  }
  expect_error([&] { call_twice(std::string("thrice")); }, {"'thrice'"});
}

TEST(Extern, RunsInPlaceOnlyIfItAsks) {
  for (const bool asks : {false, true}) {
    const auto graph = make_graph();
    register_extern_function(
        "negate", [](auto in, auto out) { *out[0]->template ptr<float>() = -*in[0]->template ptr<float>(); },
        {.may_run_in_place = asks});
    const SymbolVar x = no_fwd(*graph, host_of<float>({1}, {3}));
    const SymbolVar y = opr::ExternCall::make("negate", {x}, {x.type()})[0];
    EXPECT_EQ(values_of(compute(y)), Floats{-3});
    EXPECT_EQ(prev_dev_ptr(x) == prev_dev_ptr(y), asks);
  }
}

TEST(Bounds, BadInputsAreRefusedBeforeAnyKernel) {
  const auto graph = make_graph();
  const Dim rows = Dim::symbol("rows");
  const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {rows, 2}, "x");
  const SymbolVar y = opr::Input::make(*graph, dtype::Float32(), {2 * rows}, "y");
  // Only an even number of rows can be paired.
  const SymbolVar pairs = opr::exp(x).reshape({-1, 4}).flatten() + y;
  graph->options().max_dims["rows"] = 4;
  size_t kernels = 0;
  graph->event().register_receiver_permanent<event::BeforeKernel>([&](const auto&) { ++kernels; });
  HostTensorND result;
  const auto func = graph->compile({copy_to(pairs, result)});
  const auto run = [&](const HostTensorND& first, size_t length) {
    func->bind_input(x, first);
    func->bind_input(y, *counting({length}));
    func->run();
  };
  expect_error([&] { func->run(); }, {"input 'x' has no tensor"});
  expect_error([&] { run(*counting({6, 2}), 12); }, {"input 'x'", "'rows' 6", "bound of 4"});
  expect_error([&] { run(*counting({4}), 8); }, {"input 'x'", "rank 2", "(4)"});
  expect_error([&] { run(*counting({2, 3}), 4); }, {"input 'x'", "axis 1 must be 2"});
  expect_error([&] { run(*counting({2, 2}), 5); }, {"input 'y'", "2*rows = 4"});
  expect_error([&] { run(tensor_of<int32_t>({1, 2}, {1, 2}), 2); }, {"input 'x'", "float32", "int32"});
  for (int again = 0; again < 2; ++again) {
    expect_error([&] { run(*counting({3, 2}), 6); }, {"reshape", "rows = 3 (input 'x', axis 0)"});
  }
  EXPECT_EQ(kernels, 0u);
  run(tensor_of<float>({2, 2}, {0, 0, 0, 0}), 4);
  EXPECT_EQ(values_of(result), (Floats{1, 2, 3, 4}));

  graph->options().max_dims["row"] = 1;
  expect_error([&] { graph->compile({{pairs, {}}}); }, {"no input has a dim 'row'", "'rows'"});
}

TEST(Bounds, UnrelatedDimsBroadcastInEachRunAsTheyAre) {
  const auto graph = make_graph();
  const auto a = counting({3});
  const auto b = counting({3});
  const SymbolVar sum = opr::exp(opr::Host2DeviceCopy::make_symbolic(*graph, a, {Dim::symbol("a")}) * 0) +
                        opr::Host2DeviceCopy::make_symbolic(*graph, b, {Dim::symbol("b")});
  graph->options().max_dims = {{"a", 3}, {"b", 5}};
  HostTensorND result;
  const auto func = graph->compile({copy_to(sum, result)});
  func->run();
  EXPECT_EQ(values_of(result), (Floats{1, 2, 3}));
  *a = *counting({1});
  *b = *counting({5});
  func->run();
  EXPECT_EQ(values_of(result), (Floats{1, 2, 3, 4, 5}));
  *a = *counting({2});
  expect_error([&] { func->run(); }, {"equal or 1", "a = 2", "b = 5"});
}

TEST(Bounds, ShapeArithmeticNeedsNoStep) {
  const auto graph = make_graph();
  const auto host = counting({2, 6});
  const SymbolVar x = opr::Host2DeviceCopy::make_symbolic(*graph, host, {Dim::symbol("batch"), 6});
  const SymbolVar batch = interval(opr::exp(x).symshape(), 0, 0, 1);
  const SymbolVar y = x.reshape(opr::Concat::make({batch * 2, opr::integers(*graph, {-1})}, 0));
  graph->options().max_dims["batch"] = 4;
  HostTensorND result, count;
  const auto func = graph->compile({copy_to(y, result), copy_to(batch + 1, count)});
  *host = *counting({3, 6});
  func->run();
  EXPECT_EQ(result.shape(), (TensorShape{6, 3}));
  EXPECT_EQ(values_of<int64_t>(count), std::vector<int64_t>{4});
  std::string steps;
  for (const PlanSummary::Step& step : func->summary().steps) steps += step.op + " ";
  EXPECT_EQ(steps, "input reshape output dim_values output ");
}

TEST(Bounds, OnlyWhatDependsOnDataIsDynamic) {
  const auto graph = make_graph();
  const auto host = host_of<float>({4}, {0, 5, 0, 7});
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, host) * 2;
  const SymbolVar picked = opr::gather(x, opr::nonzero(x).rename("places").flatten(), 0).rename("picked");
  const SymbolVar total = opr::Reduce::make(picked, opr::Reduce::Mode::SUM, 0);
  HostTensorND sum;
  const auto func = graph->compile({copy_to(total, sum)}, {.outputs = {picked}});
  EXPECT_FALSE(func->output_shape(picked));
  EXPECT_EQ(values_of(func->run().output(picked)), (Floats{10, 14}));
  EXPECT_EQ(values_of(sum), Floats{24});
  *host = tensor_of<float>({4}, {0, 0, 0, 0});
  EXPECT_EQ(func->execute().output(picked).shape(), TensorShape{0});
  EXPECT_EQ(values_of(sum), Floats{0});

  std::string listed;
  for (const auto& tensor : func->summary().dynamic_tensors)
    listed += tensor.var.name + ": " + tensor.reason + ". ";
  EXPECT_EQ(listed, "picked: its shape depends on data. ");
  EXPECT_TRUE(is_static_var_storage(x.node()));
  EXPECT_TRUE(is_static_var_storage(total.node()));
}

TEST(Bounds, IndexOutOfRangeIsAnErrorThatTheExecutableSurvives) {
  const auto graph = make_graph();
  const auto index = host_of<int64_t>({1}, {9});
  const SymbolVar x = input(*graph, *counting({4}));
  const SymbolVar i = opr::Host2DeviceCopy::make(*graph, index);
  const auto indexer = opr::AxisIndexer::make_index(0, i);
  for (const SymbolVar y : {opr::gather(x, i, 0), opr::Subtensor::make(x, {indexer}),
                            at(opr::SetSubtensor::make(x, at(x, 3), {indexer}), 3)}) {
    HostTensorND result;
    const auto func = graph->compile({copy_to(y, result)});
    index->ptr<int64_t>()[0] = 9;
    expect_error([&] { func->execute().wait(); }, {"9"});
    index->ptr<int64_t>()[0] = -1;
    func->execute().wait();
    EXPECT_EQ(values_of(result), Floats{3});
  }
}

TEST(Replanning, PlansAreCachedAndWeightsReadOnce) {
  const auto graph = make_graph();
  int loads = 0;
  const auto weights = std::make_shared<const Constant>(dtype::Float32(), TensorShape{20, 4}, [&] {
    ++loads;
    return *random_tensor({20, 4});
  });
  const SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {Dim::symbol("rows"), 4}, "x",
                                       opr::Input::Unbounded::kReplan);
  const SymbolVar y =
      opr::matmul(x, opr::Dimshuffle::make(opr::ImmutableTensor::make(*graph, weights), {1, 0}));
  graph->options().plan_cache_size = 2;
  const auto func = graph->compile({{y, {}}});
  expect_error([&] { func->arena_bytes(); }, {"nothing sets the dim 'rows'"});
  func->bind_input(x, *counting({4, 4}));
  EXPECT_EQ(func->arena_bytes(), 320u);
  EXPECT_EQ(loads, 0);

  const std::vector<std::pair<size_t, size_t>> rows_and_plans = {{4, 1},  {8, 2}, {4, 2},
                                                                 {12, 3}, {4, 3}, {8, 4}};
  for (const auto& [rows, plans] : rows_and_plans) {
    func->bind_input(x, *counting({rows, 4}));
    func->run();
    EXPECT_EQ(func->arena_bytes(), rows * 80);
    EXPECT_EQ(func->plan_count(), plans);
  }
  const auto other = graph->compile({{y + 1, {}}});
  other->bind_input(x, *counting({1, 4}));
  other->run();
  EXPECT_EQ(loads, 1);
}

}  // namespace
}  // namespace inlay::test
