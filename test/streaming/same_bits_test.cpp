// Streaming changes no bit of a result, whichever way a weight takes.

#include "inlay/core/builtin_operator.h"
#include "inlay/core/graph_access.h"
#include "streaming/fixture.h"
#include "support/test_scale.h"
#include "tiling/random_network.h"

namespace inlay::test {
namespace {

const opr::Window kPadded{.pads_begin = {1, 1}, .pads_end = {1, 1}};

TEST_F(Streaming, CutsAMatrixIntoColumns) {
  const SymbolVar y = opr::relu(opr::matmul(declare({7, 700}), weights({700, 1001})) + weights({1001}));
  expect_same_bits_under_limits(y, *random_tensor({7, 700}), "columns [992, 1001)");
}

TEST_F(Streaming, CutsATransposedMatrixForOneRow) {
  const SymbolVar y = opr::matmul(declare({1, 2101}), opr::Dimshuffle::make(weights({333, 2101}), {1, 0}));
  expect_same_bits_under_limits(y, *random_tensor({1, 2101}), "columns [320, 333)");
}

TEST_F(Streaming, CutsABatchOfMatrices) {
  const SymbolVar y = opr::matmul(declare({2, 60, 3, 300}), weights({60, 300, 30}));
  expect_same_bits_under_limits(y, *random_tensor({2, 60, 3, 300}), "matrices [59, 60)");
}

// By itself, the last slice would be too narrow for Winograd's method.
TEST_F(Streaming, KeepsTheMethodOfAConvolution) {
  declare({1, 261, 9, 9});
  const SymbolVar y = opr::conv(x, weights({261, 261, 3, 3}), weights({261}), {kPadded}) + x;
  expect_same_bits_under_limits(y, *random_tensor({1, 261, 9, 9}), "columns [256, 261)");
}

TEST_F(Streaming, CutsTheGroupsOfAConvolution) {
  const SymbolVar y =
      opr::conv(declare({1, 900, 5, 5}), weights({210, 300, 3, 3}), {}, {{.strides = {2, 2}}, 3});
  expect_same_bits_under_limits(y, *random_tensor({1, 900, 5, 5}), "matrices [2, 3), columns [64, 70)");
}

TEST_F(Streaming, CutsEachClassOfATransposedConvolutionsTaps) {
  const SymbolVar y = opr::conv_transpose(declare({1, 400, 4, 3}), weights({400, 75, 4, 5}), weights({150}),
                                          {{.strides = {2, 3}, .pads_begin = {1, 0}, .pads_end = {0, 1}}, 2});
  expect_same_bits_under_limits(y, *random_tensor({1, 400, 4, 3}), "matrices [1, 2), columns [64, 75)");
}

TEST_F(Streaming, CutsPlainWeightsAlongASplit) {
  const SymbolVar y = declare({1, 500, 700}) * weights({500, 700}) + weights({500, 700});
  expect_same_bits_under_limits(y, *random_tensor({1, 500, 700}), "of axis 0");
}

TEST_F(Streaming, CutsALeftOperand) {
  const SymbolVar y = opr::matmul(weights({901, 600}), declare({600, 5}));
  expect_same_bits_under_limits(y, *random_tensor({600, 5}), "901) of axis 0");
}

TEST_F(Streaming, CutsWeightsOfOtherTypesAlongAnInnerAxis) {
  const SymbolVar wide = opr::TypeCvt::make(declare({2, 900}), dtype::Float64());
  const HostTensorND matrix =
      compute(opr::TypeCvt::make(input(*graph, *random_tensor({900, 2000})), dtype::Float64()));
  expect_same_bits_under_limits(opr::matmul(wide, stored(matrix)), *random_tensor({2, 900}), "of axis 1");
}

TEST_F(Streaming, ConvertsWeightsAsTheyStream) {
  const HostTensorND halves =
      compute(opr::TypeCvt::make(input(*graph, *random_tensor({2000, 2100})), dtype::Float16()));
  const SymbolVar y = opr::matmul(declare({3, 2000}), opr::TypeCvt::make(stored(halves), dtype::Float32()));
  expect_same_bits_under_limits(y, *random_tensor({3, 2000}), "columns [0, ");
}

TEST_F(Streaming, JoinsWeightsAsTheyStream) {
  declare({3, 2000});
  const SymbolVarArray parts{weights({2000, 1001}), weights({2000, 5}), weights({2000, 1100})};
  const SymbolVar y = opr::matmul(x, opr::Concat::make(parts, 1));
  const Feed feed{{"x", *random_tensor({3, 2000})}};
  Session apart = compile(
      opr::Concat::make({opr::matmul(x, parts[0]), opr::matmul(x, parts[1]), opr::matmul(x, parts[2])}, 1));
  Session joined = compile(y);
  expect_same_bits(apart, joined, feed);
  expect_same_bits_under_limits(y, *random_tensor({3, 2000}), "columns [0, ");
}

TEST_F(Streaming, LooksUpRowsAlongAnyAxis) {
  const SymbolVar y = opr::gather(weights({3, 4000, 50}), declare({2, 2}, dtype::Int32()), 1);
  expect_same_bits_under_limits(y, tensor_of<int32_t>({2, 2}, {3999, 0, -2, 17}), "looked up by row");
  Session session = compile(y, least_for(y));
  expect_error([&] { run_on(session, {{"x", tensor_of<int32_t>({2, 2}, {0, 4000, 0, 0})}}); },
               {"index 4000 is outside axis 1"});
}

TEST_F(Streaming, LooksUpATableThatIsAlsoMultiplied) {
  const HostTensorND values = *random_tensor({3001, 200});
  values.ptr<float>()[3000 * 200] = 1e-40F;
  const SymbolVar table = stored(values);
  const SymbolVar rows = opr::gather(table, declare({3}, dtype::Int64()), 0);
  const SymbolVar y = opr::Concat::make({rows, opr::matmul(rows, opr::Dimshuffle::make(table, {1, 0}))}, 1);
  expect_same_bits_under_limits(y, tensor_of<int64_t>({3}, {3000, 40, 0}), "looked up by row");
}

TEST_F(Streaming, FoldsALookupWithoutLoadingItsTable) {
  const HostTensorND values = *random_tensor({20'000, 100});
  const SymbolVar indices = opr::ImmutableTensor::make(*graph, tensor_of<int64_t>({1, 3}, {7, -1, 7}));
  const SymbolVar y = declare({1, 3, 100}) + opr::gather(stored(values), indices, 0);
  Session session = compile(y);
  EXPECT_LT(session.summary().process.bookkeeping_bytes, values.layout().span().dist_byte() / 2);
  run_on(session, {{"x", tensor_of({1, 3, 100}, std::vector<float>(300))}});
  std::vector<float> expected;
  for (const size_t row : {7, 19'999, 7})
    expected.insert(expected.end(), values.ptr<float>() + 100 * row, values.ptr<float>() + 100 * (row + 1));
  EXPECT_EQ(values_of(session.output("y")), expected);
}

TEST_F(Streaming, ReadsTheWeightsOfALoopForEachTile) {
  const SymbolVar wide =
      opr::relu(opr::conv(declare({1, 8, 40, 24}), weights({300, 8, 3, 3}), {}, {kPadded}));
  const SymbolVar y =
      opr::conv(opr::conv(wide, weights({200, 300, 3, 3}), {}, {kPadded}), weights({4, 200, 1, 1}));
  graph->options().memory_budget = 700 << 10;
  compile(y).save(file);
  Session resident = load();
  Session limited = load(needed_by([&] { load(1); }));
  EXPECT_GT(occurrences(limited.schedule_text(), "read for each tile"), 0);
  expect_same_bits(resident, limited, {{"x", *random_tensor({1, 8, 40, 24})}});
}

TEST_F(Streaming, ServesEverySizeWithinBounds) {
  const SymbolVar y =
      opr::matmul(opr::matmul(declare({Dim::symbol("n"), 600}), weights({600, 700})), weights({700, 500}));
  graph->options().max_dims["n"] = 9;
  Session resident = compile(y);
  Session limited = compile(y, least_for(y));
  EXPECT_GT(limited.summary().process.streamed_weight_bytes, 3'000'000);
  for (const size_t rows : {9, 0, 1, 4})
    expect_same_bits(resident, limited, {{"x", *random_tensor({rows, 600})}});
}

/// Saves each plan that a budget can choose, and runs it under its least limit and a random one.
size_t count_streamed_plans(uint32_t seed, const std::string& file) {
  const std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
  const RandomNetwork network(*graph, seed, /*has_shared_tensors=*/false);
  TensorShape size = network.size();
  // A batch brings nested loops.
  if (seed % 3 == 0) size[0] = 3;
  (seed % 2 == 0 ? graph->options().fixed_dims : graph->options().max_dims) = {
      {"batch", size.extent(0)}, {"height", size.extent(2)}, {"width", size.extent(3)}};
  std::vector<NamedVar> outputs;
  for (const SymbolVar output : network.outputs())
    outputs.push_back({std::to_string(outputs.size()), output});
  std::vector<OperatorPtr> operators;
  for (const auto& node : GraphAccess::nodes(*graph)) {
    if (as<CustomOperator>(node->op())) operators.push_back(node->op());
  }
  const auto compile = [&] { return graph->compile_session({{"x", network.input()}}, outputs); };
  graph->options().sweep = true;
  const std::vector<PlanSummary::TradeOff> sweep = compile().summary().sweep;
  graph->options().sweep = false;
  std::minstd_rand random(seed);
  size_t streamed = 0;
  for (const size_t index : {size_t{0}, random() % sweep.size(), sweep.size() - 1}) {
    graph->options().memory_budget = sweep[index].arena_bytes;
    Session resident = compile();
    resident.save(file);
    const auto load = [&](size_t limit) {
      return Session::load(
          file,
          {.threads = static_cast<int>(1 + seed / 2 % 2), .operators = operators, .memory_limit = limit});
    };
    const size_t least = needed_by([&] { load(1); });
    for (const size_t limit : {least, least + random() % (resident.summary().weight_bytes + 1)}) {
      Session limited = load(limit);
      EXPECT_LE(limited.summary().process.bytes.value(), limit);
      streamed += limited.summary().process.streamed_weight_bytes > 0 ? 1 : 0;
      expect_same_bits(resident, limited, {{"x", *random_tensor(size)}});
    }
  }
  return streamed;
}

using SlowStreaming = Streaming;

TEST_F(SlowStreaming, ChangesNoBitOfRandomNetworks) {
  size_t streamed = 0;
  for (uint32_t seed = 0; seed < scaled_count(40) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    streamed += count_streamed_plans(seed, file);
  }
  EXPECT_GT(streamed, scaled_count(40));
}

}  // namespace
}  // namespace inlay::test
