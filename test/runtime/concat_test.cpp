// Producers that write straight into a concat's result.

#include "inlay/opr/concat.h"

#include "inlay/opr/reduce.h"
#include "support/graphs.h"

namespace inlay::test {
namespace {

class ConcatInPlace : public testing::Test {
 protected:
  ConcatInPlace() { graph->options().poison_dead_memory = true; }

  static ptrdiff_t elements_between(SymbolVar first, SymbolVar second) {
    return static_cast<const float*>(prev_dev_ptr(second)) - static_cast<const float*>(prev_dev_ptr(first));
  }

  std::shared_ptr<ComputingGraph> graph = make_graph();
  std::shared_ptr<HostTensorND> host = counting({2, 2});
  SymbolVar x = opr::Host2DeviceCopy::make_symbolic(*graph, host, {Dim::symbol("rows"), 2});
};

TEST_F(ConcatInPlace, StridedPartsAtEverySize) {
  graph->options().max_dims["rows"] = 8;
  const SymbolVar left = x + 10;
  const SymbolVar right = left * 2;
  const SymbolVar joined = opr::Concat::make({left, x, right, left}, 1);
  HostTensorND result;
  const auto func = graph->compile({copy_to(joined, result)});
  func->run();
  EXPECT_EQ(values_of(result), (Floats{10, 11, 0, 1, 20, 22, 10, 11, 12, 13, 2, 3, 24, 26, 12, 13}));
  EXPECT_EQ(elements_between(joined, left), 0);
  EXPECT_EQ(elements_between(joined, right), 4);
  EXPECT_EQ(func->arena_bytes(), 8 * 8 * sizeof(float));
  *host = *counting({1, 2});
  func->run();
  EXPECT_EQ(values_of(result), (Floats{10, 11, 0, 1, 20, 22, 10, 11}));
}

TEST_F(ConcatInPlace, GrowingListsShareOneResult) {
  graph->options().fixed_dims["rows"] = 2;
  SymbolVarArray features = {x + 1};
  for (int layer = 0; layer < 7; ++layer) {
    features.push_back(opr::Reduce::make(opr::Concat::make(features, 1), opr::Reduce::Mode::SUM, 1));
  }
  const SymbolVar joined = opr::Concat::make(features, 1);
  EXPECT_EQ(values_of(compute(joined)),
            (Floats{1, 2, 3, 6, 12, 24, 48, 96, 192, 3, 4, 7, 14, 28, 56, 112, 224, 448}));
  for (size_t i = 1; i < features.size(); ++i)
    EXPECT_EQ(elements_between(joined, features[i]), static_cast<ptrdiff_t>(i + 1));
}

TEST_F(ConcatInPlace, CacheGrowsInTheCallersOutput) {
  graph->options().max_dims["rows"] = 8;
  const SymbolVar fresh = input(*graph, *counting({1, 2})) + 7;
  const SymbolVar present = opr::Concat::make({x, fresh}, 0);
  const auto func = graph->compile({}, {.outputs = {present}});
  const HostTensorND buffer({}, {9, 2});
  func->bind_output(present, buffer);
  EXPECT_EQ(values_of(func->run().output(present)), (Floats{0, 1, 2, 3, 7, 8}));
  EXPECT_EQ(prev_dev_ptr(fresh), buffer.ptr<float>() + 4);
  EXPECT_EQ(func->arena_bytes(), 0u);
}

TEST_F(ConcatInPlace, EarlyPartIsCopiedWhereTheResultWouldRaiseThePeak) {
  graph->options().fixed_dims["rows"] = 2;
  const SymbolVar early = (x.flatten() + 1).rename("early");
  const SymbolVar swollen = opr::exp(early.broadcast({1024, 4}));
  const SymbolVar late =
      opr::Reduce::make(swollen, opr::Reduce::Mode::MAX, 0).broadcast({256, 4}).flatten() + 1;
  const auto func = graph->compile({{opr::Concat::make({early, late}, 0), {}}});
  EXPECT_EQ(func->arena_bytes(), 1024 * 4 * sizeof(float) + 2 * 64);
  const PlanSummary summary = func->summary();
  std::string refusal;
  for (const PlanSummary::Chunk& chunk : summary.arenas.at(0).chunks) {
    if (chunk.vars[0].name == "early") refusal = chunk.vars[0].refusal;
  }
  EXPECT_NE(refusal.find("would raise the peak"), std::string::npos) << refusal;
}

}  // namespace
}  // namespace inlay::test
