// What a program that embeds inlay does: its own arena, its own buffers, its own threads.

#include <thread>

#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

class Embedding : public testing::Test {
 protected:
  // Reverses a vector and adds 1, through one intermediate.
  static SymbolVar network(SymbolVar from) { return interval(opr::Copy::make(from), 0, -1, -1000, -1) + 1; }

  const CompNode cpu = CompNode::default_cpu();
  std::shared_ptr<ComputingGraph> graph = make_graph();
  SymbolVar x = opr::Input::make(*graph, dtype::Float32(), {4}, "x");
  HostTensorND buffer{cpu, {4}};
};

TEST_F(Embedding, ArenaOfExactlyTheAnnouncedSize) {
  const SymbolVar y = network(x);
  const auto func = graph->compile({}, {.outputs = {y}});
  const size_t bytes = func->arena_bytes();
  ASSERT_EQ(bytes, 64u);
  const TensorStorage block = TensorStorage::allocate(cpu, 2 * bytes);
  try {
    func->set_arena(cpu, block.data.get(), bytes - 1);
    FAIL();
  } catch (const NotEnoughMemory& error) {
    EXPECT_EQ(error.needed_bytes(), bytes);
  }
  expect_error([&] { func->set_arena(cpu, block.data.get() + 4, bytes); }, {"multiple of 64"});
  expect_error([&] { func->set_arena(CompNode::load("cpu1"), block.data.get(), bytes); },
               {"no arena on cpu1"});

  func->set_arena(cpu, block.data.get(), bytes);
  func->bind_input(x, *counting({4}));
  func->bind_output(y, buffer);
  func->run();
  EXPECT_EQ(values_of(buffer), (Floats{4, 3, 2, 1}));
  EXPECT_EQ(dev_ptr(opr::Copy::make(x)), block.data.get());
}

TEST_F(Embedding, TwoExecutablesTakeTurnsInOneBlock) {
  const auto host = counting({4});
  const SymbolVar source = opr::Host2DeviceCopy::make(*graph, host);
  HostTensorND once, twice;
  const auto first = graph->compile({copy_to(network(source), once)});
  const auto second = graph->compile({copy_to(network(network(source)), twice)});
  const TensorStorage block =
      TensorStorage::allocate(cpu, std::max(first->arena_bytes(), second->arena_bytes()));
  for (const auto* func : {&first, &second}) (*func)->set_arena(cpu, block.data.get(), block.size);
  for (int turn = 0; turn < 2; ++turn) {
    first->execute();
    second->execute();
    EXPECT_EQ(values_of(once), (Floats{4, 3, 2, 1}));
    EXPECT_EQ(values_of(twice), (Floats{2, 3, 4, 5}));
  }
  first->wait();
  second->wait();
  *host = *counting({500});
  expect_error<NotEnoughMemory>([&] { first->run(); }, {"needs 4096 bytes"});
}

TEST_F(Embedding, BuffersMoveWithoutACopyOrANewPlan) {
  graph->options().enable_fusion = false;
  const SymbolVar first = x * 2;
  const SymbolVar y = (first + 1).reshape({2, 2});
  RoundLog rounds(*graph);
  const auto func = graph->compile({}, {.outputs = {y}});
  float memory[3][8] = {{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}};
  for (float* const row : memory) {
    func->bind_input(x, HostTensorND::borrow(row, {{4}, dtype::Float32()}));
    func->bind_output(y, HostTensorND::borrow(row + 4, {{4}, dtype::Float32()}));
    func->execute().wait();
    EXPECT_EQ(prev_dev_ptr(x), row);
    EXPECT_EQ(prev_dev_ptr(first), row + 4);
    EXPECT_EQ(row[7], 2 * row[3] + 1);
    EXPECT_EQ(func->output(y).shape(), (TensorShape{2, 2}));
  }
  EXPECT_EQ(rounds.take(), "cpu0=0 end");
}

TEST_F(Embedding, GivenUpInputIsOverwritten) {
  const SymbolVar y = x + 1;
  for (const bool gives_up : {false, true}) {
    const auto host = counting({4});
    HostTensorND result;
    const auto func =
        graph->compile({copy_to(y, result)}, {.given_up_inputs = SymbolVarArray(gives_up ? 1 : 0, x)});
    func->bind_input(x, *host);
    func->run();
    EXPECT_EQ(values_of(result), (Floats{1, 2, 3, 4}));
    EXPECT_EQ(func->arena_bytes(), gives_up ? 0u : 64u);
    EXPECT_EQ(host->ptr<float>()[0], gives_up ? 1 : 0);
  }
  expect_error([&] { graph->compile({{y, {}}}, {.given_up_inputs = {y}}); }, {"not a host input"});
}

TEST_F(Embedding, OutputsThatExistAlreadyOrComeTwice) {
  const SymbolVar y = x + 1;
  const SymbolVarArray outputs = {x, y, y.reshape({2, 2}), interval(y, 0, 1, 3), x.make_scalar(7.F), y};
  HostTensorND first, second;
  const auto func = graph->compile({copy_to(y, first), copy_to(y, second)}, {.outputs = outputs});
  func->bind_input(x, *counting({4}));
  for (const SymbolVar output : outputs)
    func->bind_output(output, HostTensorND(cpu, func->output_shape(output).value()));
  func->run();
  const std::vector<Floats> expected = {{0, 1, 2, 3}, {1, 2, 3, 4}, {1, 2, 3, 4}, {2, 3}, {7}, {1, 2, 3, 4}};
  for (size_t i = 0; i < outputs.size(); ++i) EXPECT_EQ(values_of(func->output(outputs[i])), expected[i]);
  EXPECT_EQ(values_of(first), expected[1]);
  EXPECT_EQ(values_of(second), expected[1]);
}

TEST_F(Embedding, UnsuitableBuffersAreRefused) {
  const SymbolVar y = network(x).rename("y");
  const auto func = graph->compile({}, {.outputs = {y}});
  func->bind_input(x, buffer);
  expect_error([&] { func->run(); }, {"'y' has no buffer"});
  expect_error([&] { func->output(y); }, {"'y' has no value"});
  expect_error([&] { func->bind_output(x, buffer); }, {"'x' was not compiled"});
  expect_error([&] { func->bind_input(y, buffer); }, {"'y' is not a host input"});
  expect_error([&] { func->bind_output(y, HostTensorND(cpu, {4}, dtype::Int32())); }, {"float32", "int32"});
  expect_error([&] { func->bind_output(y, buffer.sub({{2}, {2}, dtype::Float32()})); }, {"contiguous"});
  func->bind_output(y, HostTensorND(cpu, {3}));
  expect_error([&] { func->run(); }, {"(4)", "(3)"});
  func->bind_output(y, buffer);
  expect_error([&] { func->run(); }, {"overlaps", "'x'", "'y'"});
}

TEST_F(Embedding, StridedInputIsPackedAndLeftAlone) {
  const auto wide = counting({8});
  HostTensorND result;
  const auto func = graph->compile({copy_to(x.reshape({2, 2}) + 1, result)}, {.given_up_inputs = {x}});
  func->bind_input(x, wide->sub({{4}, {-2}, dtype::Float32()}, 7 * sizeof(float)));
  func->run().run();
  EXPECT_EQ(values_of(result), (Floats{8, 6, 4, 2}));
}

TEST_F(Embedding, ForksRunAtOnceAndShareOnePlanAndItsWeights) {
  std::atomic<int> loads = 0;
  const auto weights = std::make_shared<const Constant>(dtype::Float32(), TensorShape{4, 4}, [&] {
    ++loads;
    return *counting({4, 4});
  });
  const SymbolVar y = opr::matmul(network(x), opr::ImmutableTensor::make(*graph, weights));
  const auto func = graph->compile({}, {.outputs = {y}});
  std::vector<std::jthread> threads;
  for (int id = 0; id < 4; ++id) {
    threads.emplace_back([&, id] {
      const auto own = func->fork();
      own->bind_output(y, HostTensorND(cpu, {4}));
      for (int run = 0; run < 50; ++run) {
        const auto k = static_cast<float>(100 * id + run);
        own->bind_input(x, tensor_of<float>({4}, {k - 1, -1, -1, -1}));
        (id % 2 == 0 ? own->run() : own->execute());
        EXPECT_EQ(values_of(own->output(y)), (Floats{12 * k, 13 * k, 14 * k, 15 * k}));
      }
    });
  }
  threads.clear();
  EXPECT_EQ(func->plan_count(), 1u);
  EXPECT_EQ(loads, 1);
}

TEST(SlowLargeTensor, OffsetsPassFourGiB) {
  const auto graph = ComputingGraph::make();
  constexpr size_t kRows = 1025;
  constexpr size_t kColumns = size_t{1} << 20;
  const SymbolVar wide = input(*graph, *counting({kRows, 1})) + input(*graph, *counting({1, kColumns}));
  // With fusion, only the corner would be computed.
  graph->options().enable_fusion = false;
  HostTensorND corner;
  const auto func = graph->compile({copy_to(interval(at(wide, -1), 0, -2, kColumns) + 1, corner)});
  EXPECT_EQ(func->arena_bytes(), kRows * kColumns * 4);
  func->run();
  EXPECT_EQ(values_of(corner), (Floats{1024 + kColumns - 1, 1024 + kColumns}));
}

}  // namespace
}  // namespace inlay::test
