// Graphs that ask for more memory or stack than there is. The sanitizers would end such a process.

#include <pthread.h>

#include <functional>

#include "heap/heap_meter.h"
#include "inlay/inlay.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

class Limits : public testing::Test {
 protected:
  /// More elements than any address space has bytes.
  static constexpr int64_t kHuge = int64_t{1} << 56;

  SymbolVar filled(const Dims& shape, SymbolVar value) {
    return opr::constant_of_shape(opr::integers(*graph, shape), value);
  }
  static SymbolVar sum(SymbolVar terms) {
    return opr::Reduce::make(terms.flatten(), opr::Reduce::Mode::SUM, 0);
  }

  void expect_out_of_memory(SymbolVar result, size_t bytes) {
    const auto func = graph->compile({{result, {}}});
    try {
      func->run();
      ADD_FAILURE() << "it ran";
    } catch (const NotEnoughMemory& error) {
      EXPECT_EQ(error.needed_bytes(), bytes);
      EXPECT_NE(std::string(error.what()).find(std::to_string(bytes)), std::string::npos) << error.what();
    }
  }

  /// Expects planning to take little memory, and to leave work to the run.
  void expect_not_folded(SymbolVar result) {
    const HeapMeter meter;
    EXPECT_GT(graph->compile({{result, {}}})->summary().steps.size(), 1U);
    EXPECT_LT(meter.peak_bytes(), 64 << 20);
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  SymbolVar x = input(*graph, *counting({1}));
  SymbolVar one = x.make_scalar(1.F);
};

TEST_F(Limits, ArenaThatDoesNotFit) { expect_out_of_memory(opr::exp(filled({kHuge}, x)), 4 * kHuge); }

TEST_F(Limits, DynamicTensorThatDoesNotFit) {
  const SymbolVar shape = input(*graph, tensor_of<int64_t>({1}, {kHuge}));
  expect_out_of_memory(opr::exp(opr::constant_of_shape(shape, x)), 4 * kHuge);
}

TEST_F(Limits, WeightThatDoesNotFit) {
  const SymbolVar row = filled({1, kHuge / 64}, x);
  expect_out_of_memory(opr::matmul(row, filled({kHuge / 64, 64}, one)), 4 * kHuge);
}

TEST_F(Limits, LargeIntermediateOfAConstantIsInTheArena) {
  const SymbolVar rows = opr::exp(filled({kHuge / 128, 128}, one));
  expect_out_of_memory(opr::Reduce::make(rows, opr::Reduce::Mode::SUM, 0) + x, 4 * (kHuge + 128));
}

TEST_F(Limits, PlanningComputesNoCostlyConstant) {
  const SymbolVar whole_one = x.make_scalar(1);
  expect_not_folded(sum(filled({1 << 28}, whole_one)));
  expect_not_folded(sum(filled({kHuge}, one)) + x);
  const SymbolVar square = filled({1500, 1500}, whole_one);
  expect_not_folded(sum(opr::matmul(square, square)));
  SymbolVar chain = filled({1 << 26}, one);
  for (int i = 0; i < 100; ++i) chain = -chain;
  expect_not_folded(chain);
}

TEST_F(Limits, ConstantIsTheSameOnEitherSideOfTheLimit) {
  for (const int32_t count : {1 << 20, 1 << 25}) {
    const SymbolVar total = sum(filled({count}, x.make_scalar(1)));
    EXPECT_EQ(graph->compile({{total, {}}})->summary().steps.size() == 1, count == 1 << 20);
    EXPECT_EQ(values_of<int32_t>(compute(total)), std::vector{count});
  }
}

void run_on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
  const auto call = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, call, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

// With 32 bytes of stack for each level, anything that recurses on the depth overflows, destructors included.
TEST(Depth, TakesNoStack) {
  run_on_small_stack([] {
    constexpr int kDepth = 8192;
    const auto graph = make_graph();
    graph->options().max_dims["n"] = 4;
    const SymbolVar start = opr::Host2DeviceCopy::make_symbolic(*graph, counting({1}), {Dim::symbol("n")});
    SymbolVar x = start;
    SymbolVar joined = start;
    SymbolVar constant = start.make_scalar(0.F);
    SymbolVar extent = start.symshape();
    for (int i = 0; i < kDepth; ++i) {
      x = (x + 1).flatten();
      joined = opr::Concat::make({joined, x}, 0);
      constant = constant + 1;
      extent = (extent * 3 + 1) / 2 - extent / 2;
      extent = opr::min(extent, start.symshape());
    }
    const Floats values = values_of(compute(joined + constant + extent));
    ASSERT_EQ(values.size(), kDepth + 1U);
    EXPECT_EQ(values.back(), 2 * kDepth + 1);
  });
}

}  // namespace
}  // namespace inlay::test
