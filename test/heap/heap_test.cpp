// The announced size against the heap that runs really take.

#include <malloc.h>

#include "heap/heap_meter.h"
#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

// Page rounding and the bookkeeping of a first run.
constexpr int64_t kSlack = 16 << 10;

class Heap : public testing::Test {
 protected:
  // Shared filters are never packed, so a run holds no weights of its own.
  SymbolVar network(SymbolVar image) {
    const SymbolVar filter = opr::SharedDeviceTensor::make(*graph, *random_tensor({16, 16, 3, 3}));
    const SymbolVar first = opr::relu(opr::Convolution::make(image, filter, {.pad_h = 1, .pad_w = 1}));
    const SymbolVar second = opr::Convolution::make(first, filter, {.pad_h = 1, .pad_w = 1}) + first;
    const SymbolVar joined = opr::Concat::make({second, interval(first, 1, 15, 7, -1)}, 1);
    return opr::softmax(opr::global_average_pool(opr::Pooling::make(joined, {})).reshape({-1, 24}), 1);
  }

  std::unique_ptr<AsyncExecutable> compile_bound(SymbolVar result) {
    y = result;
    auto func = graph->compile({}, {.outputs = {y}});
    func->bind_output(y, HostTensorND({}, {4, 24}));
    func->bind_input(x, *random_tensor({4, 16, 64, 64}));
    return func;
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  SymbolVar x =
      opr::Input::make(*graph, dtype::Float32(), {Dim::symbol("batch"), 16, Dim::symbol("side"), 64}, "x",
                       opr::Input::Unbounded::kReplan);
  SymbolVar y;
};

TEST_F(Heap, FirstRunTakesTheAnnouncedArenaAndAskingTakesNone) {
  const auto func = compile_bound(network(x));
  const HeapMeter asking;
  const auto announced = static_cast<int64_t>(func->arena_bytes());
  ASSERT_GT(announced, 1 << 20);
  EXPECT_LT(asking.peak_bytes(), announced / 4);

  const HeapMeter running;
  func->run();
  EXPECT_GE(running.peak_bytes(), announced);
  EXPECT_LE(running.peak_bytes(), announced + kSlack);
}

TEST_F(Heap, RunInTheCallersArenaTakesNone) {
  const auto func = compile_bound(network(x));
  const TensorStorage block = TensorStorage::allocate(CompNode::default_cpu(), func->arena_bytes());
  func->set_arena(CompNode::default_cpu(), block.data.get(), block.size);
  const HeapMeter meter;
  func->run();
  EXPECT_LE(meter.peak_bytes(), kSlack);
}

TEST_F(Heap, LaterRunsAllocateNothing) {
  HostTensorND fetched;
  const SymbolVar result = network(opr::Host2DeviceCopy::make(*graph, random_tensor({1, 16, 8, 8})));
  const auto func = graph->compile({copy_to(result, fetched)});
  func->execute().wait();
  const HeapMeter meter;
  func->execute().execute().wait().run();
  EXPECT_EQ(meter.allocations(), 0);
}

TEST_F(Heap, LoopsTakeTheirBudgetAndAllocateNothing) {
  constexpr int64_t kBudget = 256 << 10;
  graph->options().memory_budget = kBudget;
  const auto func = compile_bound(network(x));
  ASSERT_GT(func->summary().trade_off.loops, 0U);
  const HeapMeter first;
  func->run();
  EXPECT_LE(first.peak_bytes(), kBudget + kSlack);
  const HeapMeter later;
  func->run();
  EXPECT_EQ(later.allocations(), 0);
}

TEST_F(Heap, SizesWithinBoundsAllocateNothing) {
  graph->options().max_dims = {{"batch", 4}, {"side", 64}};
  for (const char* device : {"cpu0", "sim0"}) {
    x = opr::Input::make(*graph, dtype::Float32(), x.type().shape, CompNode::load(device));
    const SymbolVar filter = opr::ImmutableTensor::make(*graph, *random_tensor({24, 16, 1, 1}));
    const auto func =
        compile_bound(opr::global_average_pool(opr::Convolution::make(x, filter)).reshape({-1, 24}));
    const HostTensorND small = *random_tensor({1, 16, 7, 64});
    const HostTensorND medium = *random_tensor({3, 16, 20, 64});
    func->run();
    const HeapMeter meter;
    for (const HostTensorND& image : {small, medium}) {
      func->bind_input(x, image);
      func->run();
    }
    EXPECT_EQ(meter.allocations(), 0) << device;
  }
}

TEST_F(Heap, DynamicTensorsAreReleasedAsTheRunGoes) {
  graph->options().force_dynamic_alloc = true;
  SymbolVar chain = input(*graph, *random_tensor({1 << 18}));
  for (int i = 0; i < 20; ++i) chain = opr::Copy::make(chain);
  const auto func = graph->compile({{chain, {}}});
  func->execute().wait();
  const HeapMeter meter;
  func->execute().wait();
  EXPECT_LE(meter.peak_bytes(), (2 << 20) + kSlack);
  EXPECT_LE(meter.bytes_in_use(), 0);
}

TEST_F(Heap, FreedTensorsLeaveNoHolesBetweenKeptOnes) {
  constexpr size_t kBytes = 64 << 10;
  constexpr size_t kCount = 500;
  std::vector<TensorStorage> kept;
  kept.reserve(kCount);
  const size_t before = mallinfo2().arena;
  for (size_t i = 0; i < kCount; ++i) {
    const TensorStorage temporary = TensorStorage::allocate(CompNode::default_cpu(), kBytes);
    kept.push_back(TensorStorage::allocate(CompNode::default_cpu(), kBytes));
  }
  EXPECT_LT(mallinfo2().arena, before + kCount * kBytes * 11 / 10);
}

// No shape comes twice, and each brings a plan, a folded constant and a dynamic tensor of its own.
TEST_F(Heap, StaysFlatWhileShapesKeepChanging) {
  const SymbolVar row =
      opr::Input::make(*graph, dtype::Float32(), {Dim::symbol("n")}, "row", opr::Input::Unbounded::kReplan);
  const SymbolVar shifted = opr::exp(row) + opr::TypeCvt::make(row.symshape(), dtype::Float32());
  const auto func = graph->compile({{opr::nonzero(shifted), {}}});
  const HostTensorND data = *random_tensor({5200});
  const auto run_lengths = [&](size_t from, size_t to) {
    for (size_t length = from; length > to; --length) {
      func->bind_input(row, data.sub({{length}, dtype::Float32()}));
      func->run();
    }
  };
  run_lengths(5200, 5000);
  const HeapMeter meter;
  run_lengths(5000, 0);
  EXPECT_EQ(func->plan_count(), 5200U);
  EXPECT_LE(meter.bytes_in_use(), kSlack);
}

}  // namespace
}  // namespace inlay::test
