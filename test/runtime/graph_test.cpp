// Building and compiling: duplicates, errors, order, options, flags, events and users' operators.

#include <numeric>

#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

class Compile : public testing::Test {
 protected:
  static std::string step_names(AsyncExecutable& func, std::string_view op) {
    std::string names;
    for (const PlanSummary::Step& step : func.summary().steps) names += step.op == op ? step.name + " " : "";
    return names;
  }

  template <class Event>
  void log_as(const char* word) {
    graph->event().register_receiver_permanent<Event>([this, word](const Event&) { log += word; });
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  std::shared_ptr<HostTensorND> host = counting({16});
  SymbolVar x = opr::Host2DeviceCopy::make(*graph, host, "x");
  std::string log;
};

TEST_F(Compile, EqualOperatorsAreOne) {
  std::vector<bool> duplicates;
  graph->event().register_receiver_permanent<event::OprInserted>(
      [&](const auto& e) { duplicates.push_back(e.is_dedup); });
  EXPECT_EQ((x + 1).node(), (x + 1).node());
  EXPECT_EQ(std::accumulate(duplicates.begin(), duplicates.end(), 0), 2);
  EXPECT_EQ(duplicates.size(), 4u);
  EXPECT_NE((x + 1).node(), (x + 2).node());
  EXPECT_NE((x + 1).node(), (x - 1).node());
  EXPECT_NE(opr::Copy::make(x, CompNode::load("cpu1")).node(),
            opr::Copy::make(x, CompNode::load("cpu2")).node());
  EXPECT_EQ(opr::Host2DeviceCopy::make(*graph, host).node(), x.node());
}

TEST_F(Compile, MistakesAreReportedAtTheCall) {
  const SymbolVar other = input(*graph, *counting({2, 3}));
  expect_error([&] { x + other; }, {"add", "(16)", "(2, 3)"});
  expect_error([&] { opr::Concat::make({x, other}, 0, "joined"); }, {"concat 'joined'", "(16)", "(2, 3)"});
  expect_error([&] { x.reshape({5, -1}); }, {"reshape", "(16)", "(5, -1)"});
  expect_error([&] { at(x, 16); }, {"index 16"});
  expect_error([&] { interval(x, 0, 0, 4, 0); }, {"step"});
  expect_error([&] { x + SymbolVar(); }, {"empty"});
  const auto foreign = make_graph();
  expect_error([&] { x + input(*foreign, *host); }, {"another graph"});
  expect_error([&] { foreign->compile({{x, {}}}); }, {"another graph"});
  expect_error([&] { graph->compile({}); }, {"no outputs"});
  expect_error([&] { CompNode::load("gpu99"); }, {"'gpu99'"});
}

TEST_F(Compile, BuildingFollowsAResizedInput) {
  const SymbolVar doubled = x * 2;
  *host = *counting({3});
  EXPECT_EQ(values_of(compute(doubled + input(*graph, *counting({3})))), (Floats{0, 3, 6}));
}

TEST_F(Compile, OrderIsByPriorityThenDepthFirst) {
  const auto step = [](SymbolVar from, const char* name, double tag) {
    return opr::Sleep::make(from, tag * 1e-9, name);
  };
  const SymbolVar a1 = step(x, "a1", 1);
  const SymbolVar b1 = step(x, "b1", 2);
  const SymbolVar sum = step(a1, "a2", 1) + step(b1, "b2", 1);
  EXPECT_EQ(step_names(*graph->compile({{sum, {}}}), "sleep"), "a1 a2 b1 b2 ");
  graph->options().seq_opt.enable_reorder = false;
  EXPECT_EQ(step_names(*graph->compile({{sum, {}}}), "sleep").substr(0, 6), "a1 b1 ");
  graph->options().seq_opt.enable_reorder = true;
  set_priority(a1, 1);
  EXPECT_EQ(step_names(*graph->compile({{sum, {}}}), "sleep"), "b1 b2 a1 a2 ");
}

TEST_F(Compile, RoundsFollowShapesOnly) {
  RoundLog rounds(*graph);
  const SymbolVar y = x + 1;
  const auto func = graph->compile({{y, {}}, {opr::Copy::make(x, CompNode::load("cpu1")), {}}});
  EXPECT_EQ(rounds.take(), "");
  func->execute().wait();
  EXPECT_EQ(rounds.take(), "cpu0=64 cpu1=64 end");
  *host = *random_tensor({16});
  func->execute().wait();
  EXPECT_EQ(rounds.take(), "");
  *host = *counting({17});
  func->execute().wait();
  EXPECT_EQ(rounds.take(), "cpu0=128 cpu1=128 end");
  const void* const grown = dev_ptr(y);
  *host = *counting({2, 2});
  func->execute().wait();
  EXPECT_EQ(rounds.take(), "cpu0=64 cpu1=64 end");
  EXPECT_EQ(dev_ptr(y), grown);
  EXPECT_EQ(y.shape(), (TensorShape{2, 2}));

  graph->options().allocate_static_mem_after_graph_compile = true;
  const auto eager = graph->compile({{y, {}}});
  EXPECT_EQ(rounds.take(), "cpu0=64 end");
  eager->run();
  func->run();
  EXPECT_EQ(rounds.take(), "");
}

TEST_F(Compile, ReceiverMayRejectAPlan) {
  RoundLog rounds(*graph);
  graph->event().register_receiver_permanent<event::StaticMemAlloc>([&](const event::StaticMemAlloc& e) {
    EXPECT_EQ(e.need_realloc == nullptr, !e.comp_node.valid());
    if (e.alloc_size <= 64) return;
    EXPECT_FALSE(std::exchange(*e.need_realloc, true));
    *host = *counting({host->shape(0) / 2});
  });
  *host = *counting({64});
  EXPECT_EQ(compute(x + 1).shape(), TensorShape{16});
  EXPECT_EQ(rounds.take(), "cpu0=256 end cpu0=128 end cpu0=64 end");
}

TEST_F(Compile, EventsOfARun) {
  log_as<event::CompSeqOrderDetermined>("order ");
  log_as<event::CompSeqExecBeforeStart>("start ");
  log_as<event::OprExecStart>("(");
  log_as<event::BeforeKernel>("[");
  log_as<event::AfterKernel>("]");
  log_as<event::OprExecFinished>(")");
  log_as<event::CompSeqExecFinished>(" finished");
  log_as<event::CompSeqExecError>(" error");
  bool throws = false;
  const auto func = graph->compile({{opr::exp(x), [&](DeviceTensorND&) {
                                       if (throws) throw std::logic_error("callback");
                                     }}});
  func->run().wait();
  EXPECT_EQ(std::exchange(log, ""), "order start ()([]) finished");
  throws = true;
  *host = *counting({3});
  EXPECT_THROW(func->run(), std::logic_error);
  EXPECT_EQ(log, "start ()([]) error");
}

TEST_F(Compile, OptionsDecideWhatIsShared) {
  graph->options().enable_fusion = false;
  const SymbolVar y = opr::Copy::make(opr::Copy::make((x + 1).reshape({4, 4}) * 2));
  const auto arena_with = [&](const auto& change) {
    const GraphOptions saved = graph->options();
    change(graph->options());
    HostTensorND result;
    const auto func = graph->compile({copy_to(y, result)});
    graph->options() = saved;
    func->run();
    EXPECT_EQ(values_of(result)[15], 32);
    return func->arena_bytes();
  };
  EXPECT_EQ(arena_with([](GraphOptions&) {}), 128u);
  EXPECT_EQ(arena_with([](GraphOptions& o) { o.seq_opt.enable_mem_reuse_alloc = false; }), 256u);
  EXPECT_EQ(graph->compile({{y, {}}})->summary().no_reuse_bytes, 256u);
  EXPECT_EQ(arena_with([](GraphOptions& o) { o.seq_opt = {false, false}; }), 320u);
  EXPECT_EQ(arena_with([](GraphOptions& o) { o.force_dynamic_alloc = true; }), 0u);
  EXPECT_EQ(arena_with([](GraphOptions& o) { o.alignment = 1024; }), 2048u);
  expect_error([&] { arena_with([](GraphOptions& o) { o.alignment = 48; }); }, {"power of two"});
}

TEST_F(Compile, FlagsKeepAVarOrMoveItOutOfTheArena) {
  const SymbolVar kept = x + 1;
  const SymbolVar outside = kept * 2;
  const SymbolVar exempt = outside - 1;
  kept.node()->add_flag(VarNode::Flag::NO_MEM_RECLAIM);
  outside.node()->add_flag(VarNode::Flag::NO_SYS_STATIC_MEM_ALLOC);
  exempt.node()->add_flag(VarNode::Flag::DISALLOW_RT_FORCE_DYNAMIC_MEM_ALLOC);
  EXPECT_FALSE(is_static_var_storage(outside.node()));
  EXPECT_TRUE(x.node()->contain_flag(VarNode::Flag::PERSISTENT_DEVICE_VALUE));
  graph->options().poison_dead_memory = true;
  const auto func = graph->compile(
      {{opr::Copy::make(opr::Copy::make(exempt, CompNode::load("cpu1")), x.node()->comp_node()), {}}});
  func->execute().wait();
  EXPECT_EQ(values_of(kept.node()->dev_tensor())[15], 16);
  EXPECT_EQ(dev_ptr(outside), nullptr);
  EXPECT_NE(prev_dev_ptr(outside), nullptr);
  EXPECT_TRUE(is_static_var_storage(exempt.node()));
}

TEST_F(Compile, FusionHidesOnlyWhatNobodyReads) {
  const SymbolVar image = input(*graph, *random_tensor({1, 8, 4, 4}));
  const SymbolVar filter = opr::ImmutableTensor::make(*graph, *random_tensor({8, 8, 1, 1}));
  const SymbolVar factor = opr::ImmutableTensor::make(*graph, *random_tensor({8, 1, 1}));
  const SymbolVar residual = opr::Convolution::make(image, filter);
  const SymbolVar inner = opr::Convolution::make(opr::Convolution::make(residual, filter), filter);
  const SymbolVar block = opr::relu(inner * factor + factor + residual);
  const SymbolVar y = opr::Convolution::make(block, filter);

  HostTensorND fused, plain;
  const auto func = graph->compile({copy_to(y, fused)});
  func->run();
  EXPECT_EQ(func->summary().steps.size(), 6u);
  EXPECT_EQ(prev_dev_ptr(inner), nullptr);
  EXPECT_EQ(prev_dev_ptr(block), prev_dev_ptr(residual));
  graph->compile({copy_to(y, plain), {inner, {}}})->run();
  EXPECT_NE(prev_dev_ptr(inner), nullptr);
  const Floats expected = values_of(plain);
  const Floats got = values_of(fused);
  for (size_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got[i], expected[i], 1e-4);
}

// Two results, the running sums and the total, by way of scratch.
class RunningSum final : public CustomOperator {
 public:
  std::string_view name() const override { return "running_sum"; }
  std::optional<std::string> parameters() const override { return ""; }
  VarTypes infer(InferContext& context) const override { return {{dtype::Float32(), {1}}, context.input(0)}; }
  Dim workspace_bytes(std::span<const VarType> inputs) const override { return product(inputs[0].shape) * 8; }
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const override {
    return {.overwrites = {{.output = 0, .input = 0}, {.output = 1, .input = 0}}};
  }

  void execute(KernelContext& context) const override {
    EXPECT_TRUE(context.input(0).layout().is_contiguous());
    const std::span<const float> values(context.input(0).ptr<float>(), context.input(0).shape(0));
    ASSERT_GE(context.workspace.size(), values.size() * sizeof(double));
    auto* const sums = reinterpret_cast<double*>(context.workspace.data());
    std::partial_sum(values.begin(), values.end(), sums);
    std::copy_n(sums, values.size(), context.output(1).ptr<float>());
    *context.output(0).ptr<float>() = static_cast<float>(sums[values.size() - 1]);
  }
};

TEST_F(Compile, UsersOperatorGetsItsLayoutItsScratchAndItsInput) {
  const SymbolVar even = interval(x, 0, 0, 8, 2);
  const SymbolVarArray results = inlay::apply(std::make_shared<RunningSum>(), {even});
  EXPECT_EQ(inlay::apply(std::make_shared<RunningSum>(), {even})[0].node(), results[0].node());
  for (const bool is_dynamic : {false, true}) {
    graph->options().force_dynamic_alloc = is_dynamic;
    HostTensorND total, sums;
    const auto func = graph->compile({copy_to(results[0], total), copy_to(results[1], sums)});
    func->execute().wait();
    EXPECT_EQ(values_of(total), Floats{12});
    EXPECT_EQ(values_of(sums), (Floats{0, 2, 6, 12}));
    EXPECT_EQ(prev_dev_ptr(results[1]) == prev_dev_ptr(even), !is_dynamic);
    EXPECT_EQ(func->arena_bytes(), is_dynamic ? 64u : 192u);
  }
}

TEST(DeepGraph, NeedsNoDeepStack) {
  const auto graph = make_graph();
  SymbolVar x = no_fwd(*graph, counting({2}));
  SymbolVar constant = x.make_scalar(0.F);
  for (int i = 0; i < 3000; ++i) {
    x = (x + 1).reshape({2});
    constant = constant + 1;
  }
  EXPECT_EQ(values_of(compute(x + constant)), (Floats{6000, 6001}));
}

}  // namespace
}  // namespace inlay::test
