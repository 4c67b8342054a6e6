// Ways in which a memory planner is known to go wrong, each with the graph that would show it.

#include <thread>

#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

class Trap : public testing::Test {
 protected:
  Trap() { graph->options().poison_dead_memory = true; }
  std::shared_ptr<ComputingGraph> graph = make_graph();
};

TEST_F(Trap, ViewIsNotOverwrittenWhileItsChunkIsRead) {
  const SymbolVar x = no_fwd(*graph, counting({4}));
  const SymbolVar early = x.reshape({2, 2}) + 1;
  const SymbolVar late = interval(x, 0, 0, 2) * early;
  EXPECT_EQ(values_of(compute(late)), (Floats{0, 2, 0, 4}));
  graph->options().enable_fusion = false;
  EXPECT_EQ(values_of(compute(late)), (Floats{0, 2, 0, 4}));
  EXPECT_NE(prev_dev_ptr(early), prev_dev_ptr(x));
}

TEST_F(Trap, NoInPlaceOverBroadcastOrOverlappingStrides) {
  const SymbolVar square = no_fwd(*graph, counting({2, 2}));
  const SymbolVar line = no_fwd(*graph, counting({4}));
  const std::vector<std::tuple<SymbolVar, SymbolVar, Floats>> cases = {
      {square, square + at(square, 0), {0, 2, 2, 4}},
      {square, square + opr::Dimshuffle::make(square, {1, 0}), {0, 3, 3, 6}},
      {line, interval(line, 0, 0, 3) + interval(line, 0, 1, 4), {1, 3, 5}},
      {line, line + interval(line, 0, 3, -5, -1), {3, 3, 3, 3}},
      {line, interval(line, 0, 0, 2) + interval(line, 0, 2, 0, -1), {2, 2}}};
  for (const auto& [x, sum, expected] : cases) {
    EXPECT_EQ(values_of(compute(sum)), expected);
    const auto distance =
        static_cast<const std::byte*>(prev_dev_ptr(sum)) - static_cast<const std::byte*>(prev_dev_ptr(x));
    EXPECT_GE(std::abs(distance), 64);
  }
  const SymbolVar halves = interval(line, 0, 0, 2) + interval(line, 0, 2, 4);
  EXPECT_EQ(values_of(compute(halves)), (Floats{2, 4}));
  EXPECT_EQ(prev_dev_ptr(halves), prev_dev_ptr(line));
}

TEST_F(Trap, SameInputTwice) {
  const SymbolVar x = no_fwd(*graph, counting({4}));
  graph->options().enable_fusion = false;
  EXPECT_EQ(values_of(compute(x + x)), (Floats{0, 2, 4, 6}));
  EXPECT_EQ(prev_dev_ptr(x + x), prev_dev_ptr(x));

  const SymbolVar shifted = opr::SetSubtensor::make(
      x, interval(x, 0, 0, 3), {opr::AxisIndexer::make_interval(0, x.make_scalar(1), None, None)});
  EXPECT_EQ(values_of(compute(shifted)), (Floats{0, 0, 1, 2}));
  EXPECT_NE(prev_dev_ptr(shifted), prev_dev_ptr(x));

  graph->options().force_dynamic_alloc = true;
  HostTensorND result;
  const auto func = graph->compile({copy_to((x + x) * x, result)});
  func->run();
  EXPECT_EQ(values_of(result), (Floats{0, 2, 8, 18}));
  EXPECT_EQ(dev_ptr(x), nullptr);
}

TEST_F(Trap, CallersMemoryIsNeverWritten) {
  const auto host = counting({2, 2});
  const SymbolVarArray sources = {opr::Host2DeviceCopy::make(*graph, host),
                                  opr::SharedDeviceTensor::make(*graph, *host),
                                  opr::ImmutableTensor::make(*graph, *host)};
  const SymbolVar one = input(*graph, tensor_of<float>({1}, {1}));
  for (const SymbolVar source : sources) {
    HostTensorND result;
    const auto func = graph->compile({copy_to(source.flatten() + one, result)});
    func->execute().execute().wait();
    EXPECT_EQ(values_of(result), (Floats{1, 2, 3, 4}));
  }
  EXPECT_EQ(values_of(*host), (Floats{0, 1, 2, 3}));
}

TEST_F(Trap, ViewsFollowASwappedInputAndAMovingIndex) {
  const auto host = counting({6});
  const auto begin = host_of<int32_t>({1}, {1});
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, host);
  const SymbolVar i = opr::Host2DeviceCopy::make(*graph, begin);
  const SymbolVar window = opr::Subtensor::make(x, {opr::AxisIndexer::make_interval(0, i, i + 2, None)});
  HostTensorND tail, moved;
  const auto func = graph->compile({copy_to(interval(x, 0, 4, 6) + 1, tail), copy_to(window, moved)});
  func->execute().wait();
  EXPECT_EQ(values_of(moved), (Floats{1, 2}));

  RoundLog rounds(*graph);
  *host = tensor_of<float>({6}, {10, 20, 30, 40, 50, 60});
  begin->ptr<int32_t>()[0] = 3;
  func->execute().wait();
  EXPECT_EQ(rounds.take(), "");
  EXPECT_EQ(values_of(tail), (Floats{51, 61}));
  EXPECT_EQ(values_of(moved), (Floats{40, 50}));
  EXPECT_EQ(prev_dev_ptr(window), host->ptr<float>() + 3);
  EXPECT_FALSE(is_static_var_storage(window.node()));
}

TEST_F(Trap, CallbackOnAnIntermediateIsAReaderLikeAnyOther) {
  const SymbolVar first = no_fwd(*graph, counting({16})) + 1;
  HostTensorND seen, last;
  const auto func = graph->compile({copy_to(first * 2 - 1, last), copy_to(first, seen)});
  func->execute();
  EXPECT_EQ(values_of(seen)[15], 16);
  EXPECT_EQ(values_of(last)[15], 31);
  EXPECT_EQ(func->arena_bytes(), 64u);
}

TEST_F(Trap, CallbacksRunOnTheCallersThread) {
  std::thread::id caller;
  Floats seen;
  const auto func =
      graph->compile({{opr::Sleep::make(no_fwd(*graph, counting({2})), 0.02), [&](DeviceTensorND& value) {
                         caller = std::this_thread::get_id();
                         seen = values_of(value);
                       }}});
  func->execute();
  EXPECT_EQ(caller, std::this_thread::get_id());
  EXPECT_EQ(seen, (Floats{0, 1}));
}

TEST_F(Trap, SequenceOrderIsNotTime) {
  const CompNode fast = CompNode::load("cpu1");
  const CompNode slow = CompNode::load("cpu2");
  for (const bool is_static : {false, true}) {
    graph->options().static_across_comp_nodes = is_static;
    const auto host = random_tensor({64}, 1, fast);
    const SymbolVar shared = no_fwd(*graph, host);
    const SymbolVar delay =
        opr::Sleep::make(opr::SharedDeviceTensor::make(*graph, *random_tensor({1}), slow), 0.05);
    const SymbolVar late = set_priority(opr::Concat::make({delay, shared}, 0, slow), -1);
    const SymbolVar ahead = set_priority(opr::Sleep::make(set_priority(shared * 2, 1), 0), 1);
    HostTensorND result;
    const auto func =
        graph->compile({{late, [&](DeviceTensorND& value) { result.copy_from(value); }}, {ahead, {}}});
    const Floats expected = values_of(*host);
    func->execute();
    *host = *random_tensor({64}, 2, fast);  // The queued run must keep the old buffer alive.
    const Floats got = values_of(result.sync());
    EXPECT_EQ(Floats(got.begin() + 1, got.end()), expected);
  }
}

TEST_F(Trap, DynamicVerdictCoversTheFamilyAndOneCompileOnly) {
  const SymbolVar x = no_fwd(*graph, counting({4}));
  const SymbolVar crossing = x.reshape({2, 2});
  const SymbolVar sibling = interval(x, 0, 1, 3);
  const auto first =
      graph->compile({{opr::Copy::make(crossing, CompNode::load("cpu1")), {}}, {sibling + 1, {}}});
  first->run();
  EXPECT_TRUE(sibling.node()->contain_flag(VarNode::Flag::RT_FORCE_DYNAMIC_MEM_ALLOC));
  EXPECT_EQ(prev_dev_ptr(sibling), static_cast<const float*>(prev_dev_ptr(x)) + 1);
  EXPECT_TRUE(is_static_var_storage((sibling + 1).node()));

  const auto second = graph->compile({{crossing + 1, {}}, {sibling + 1, {}}});
  for (const SymbolVar var : {x, crossing, sibling}) {
    EXPECT_TRUE(is_static_var_storage(var.node()));
    EXPECT_FALSE(var.node()->contain_flag(VarNode::Flag::RT_FORCE_DYNAMIC_MEM_ALLOC));
  }
}

TEST_F(Trap, InputsLiveUntilOutputsArePlaced) {
  const SymbolVar image = no_fwd(*graph, counting({1, 2, 1, 2}));
  const SymbolVar swap = opr::SharedDeviceTensor::make(*graph, tensor_of<float>({2, 2, 1, 1}, {0, 1, 1, 0}));
  const SymbolVar line = no_fwd(*graph, counting({3}));
  const std::vector<std::tuple<SymbolVar, SymbolVar, Floats>> cases = {
      {image, opr::Convolution::make(image, swap), {2, 3, 0, 1}},
      {line, opr::Dot::make(line, line), {5}},
      {line, opr::Concat::make({interval(line, 0, 1, 3), interval(line, 0, 0, 1)}, 0), {1, 2, 0}},
      {line, opr::Padding::make(line, {.front = {1}, .back = {-1}, .value = 7}), {7, 0, 1}}};
  for (const auto& [x, y, expected] : cases) {
    EXPECT_EQ(values_of(compute(y)), expected);
    EXPECT_NE(prev_dev_ptr(x), prev_dev_ptr(y));
  }
}

TEST_F(Trap, NoStrayBytesAndNoStrayEvents) {
  CompNode::load("cpu0").sync();
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, random_tensor({32}, 1, CompNode::load("cpu1")));
  const SymbolVar table = opr::ImmutableTensor::make(*graph, *random_tensor({32}));
  RoundLog rounds(*graph);
  graph->compile({{(x * table + 1).reshape({4, -1}), [](DeviceTensorND&) {}}})->run();
  EXPECT_EQ(rounds.take(), "cpu1=128 end");
  graph->compile({{x.reshape({4, 8}), {}}})->run();
  EXPECT_EQ(rounds.take(), "cpu1=0 end");
}

TEST_F(Trap, OffsetsAddUpAndNeedOnlyElementAlignment) {
  graph->options().enable_fusion = false;
  const SymbolVar x = no_fwd(*graph, counting({100}));
  const SymbolVar y = interval(interval(x, 0, 3, 90) + 1, 0, 2, 69) * 2;
  const Floats result = values_of(compute(y));
  EXPECT_EQ(prev_dev_ptr(y), static_cast<const float*>(prev_dev_ptr(x)) + 5);
  EXPECT_EQ(result, mapped(*counting({67}), [](float value) { return (value + 6) * 2; }));
}

TEST_F(Trap, EmptyTensors) {
  const SymbolVar empty = no_fwd(*graph, counting({0, 4}));
  std::vector<std::string> shapes;
  const auto note = [&](DeviceTensorND& value) { shapes.push_back(value.shape().to_string()); };
  const auto func = graph->compile({{(empty + 1).reshape({-1, 2}).reshape({0, -1}), note}});
  func->execute().wait();
  EXPECT_EQ(shapes, std::vector<std::string>{"(0, 2)"});
  EXPECT_EQ(func->arena_bytes(), 0u);
  EXPECT_EQ(values_of(compute(opr::Concat::make({empty, no_fwd(*graph, counting({1, 4})), empty}, 0))),
            (Floats{0, 1, 2, 3}));
  EXPECT_EQ(values_of(compute(opr::Dot::make(empty.flatten(), empty.flatten()))), Floats{0});
}

TEST_F(Trap, BoundsAreNotSubstitutedIntoTheShape) {
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
  const auto host = counting({20, 20});
  const SymbolVar x = opr::Host2DeviceCopy::make_symbolic(*graph, host, {n, max(n - m, 1)});
  const SymbolVar marks = opr::Input::make(*graph, dtype::Float32(), {m});
  graph->options().max_dims = {{"n", 20}, {"m", 5}};
  // With fusion, only the column would be computed.
  graph->options().enable_fusion = false;
  HostTensorND column;
  const auto func =
      graph->compile({copy_to(at(opr::Dimshuffle::make(x + 1, {1, 0}), 1), column), {marks, {}}});
  EXPECT_EQ(func->summary().arenas.at(0).chunks.at(0).size, 400 * sizeof(float));

  func->bind_input(marks, *counting({0}));
  func->run();
  EXPECT_EQ(values_of(column)[19], 19 * 20 + 2);
  *host = *counting({5, 3});
  func->bind_input(marks, *counting({2}));
  func->run();
  EXPECT_EQ(values_of(column), (Floats{2, 5, 8, 11, 14}));

  graph->options().max_dims = {{"n", int64_t{1} << 40}, {"m", 5}};
  expect_error([&] { graph->compile({{x + 1, {}}, {marks, {}}}); }, {"overflows"});
}

TEST_F(Trap, ViewThatStridesCannotExpressIsACopy) {
  const SymbolVar x = no_fwd(*graph, counting({3, 3}));
  const SymbolVar flat = interval(x, 1, 0, 2).flatten();
  HostTensorND result;
  const auto func = graph->compile({copy_to(flat, result)});
  func->run();
  EXPECT_EQ(values_of(result), (Floats{0, 1, 3, 4, 6, 7}));
  EXPECT_EQ(func->summary().arenas.at(0).chunks.at(1).vars.at(0).refusal, "strides cannot express it");
}

}  // namespace
}  // namespace inlay::test
