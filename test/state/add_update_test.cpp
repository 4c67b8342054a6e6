// AddUpdate, as programs for MegEngine use it.

#include "control/fixture.h"

namespace inlay::test {
namespace {

using opr::AddUpdate;

class Update : public testing::Test {
 protected:
  Update() { graph->options().poison_dead_memory = true; }

  struct Shared {
    std::shared_ptr<DeviceTensorND> tensor;
    SymbolVar var;
  };

  Shared share(const HostTensorND& value, const std::string& comp_node = "cpu0") {
    const auto tensor =
        std::make_shared<DeviceTensorND>(CompNode::load(comp_node), value.shape(), value.dtype());
    tensor->copy_from(value).sync();
    return {tensor, opr::SharedDeviceTensor::make(*graph, tensor)};
  }
  SymbolVar constant(const HostTensorND& value) { return opr::ImmutableTensor::make(*graph, value); }
  static HostTensorND square() { return tensor_of({2, 2}, Floats{1, 2, 3, 4}); }

  std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
};

TEST_F(Update, ScalesAddsAndBroadcastsInEachRun) {
  const auto [tensor, w] = share(square());
  const SymbolVar delta = input(*graph, tensor_of({2}, Floats{10, 20}));
  HostTensorND result;
  const auto function = graph->compile({copy_to(AddUpdate::make(w, delta, {2, -0.5, 1}), result)});
  function->execute().wait();
  EXPECT_EQ(values_of(*tensor), (Floats{-2, -5, 2, -1}));
  function->execute().wait();
  EXPECT_EQ(values_of(*tensor), (Floats{-8, -19, 0, -11}));
  EXPECT_EQ(values_of(result), values_of(*tensor));
  tensor->copy_from(square()).sync();
  function->execute().wait();
  EXPECT_EQ(values_of(*tensor), (Floats{-2, -5, 2, -1}));
}

TEST_F(Update, NeedsNoArena) {
  const SymbolVar updated = AddUpdate::make(share(square()).var, input(*graph, square()), {2, -0.5, 1});
  EXPECT_EQ(graph->compile({{updated, nullptr}})->arena_bytes(), 0);
}

TEST_F(Update, CountsInIntegers) {
  const auto [tensor, n] = share(tensor_of<int32_t>({1}, {16'777'217}));
  const auto function =
      graph->compile({{AddUpdate::make(n, n.make_scalar(1), {.beta = 3, .bias = -1}), nullptr}});
  for (int step = 0; step < 3; ++step) function->execute();
  function->wait();
  EXPECT_EQ(values_of<int32_t>(*tensor), std::vector{16'777'223});
}

// With alpha 0, MegEngine's programs assign. The tensor may not have been written yet.
TEST_F(Update, AssignsAnInputOrAConstant) {
  const auto [tensor, w] = share(square());
  const HostTensorND other = tensor_of({2, 2}, Floats{5, 6, 7, 8});
  for (const SymbolVar delta : {input(*graph, other), constant(other)}) {
    tensor->copy_from(square()).sync();
    graph->compile({{AddUpdate::make(w, delta, {.alpha = 0}), nullptr}})->run();
    EXPECT_EQ(values_of(*tensor), values_of(other));
  }
}

TEST_F(Update, DoesNothingInARunThatDoesNotNeedIt) {
  const auto [tensor, w] = share(square());
  AddUpdate::make(w, w);
  EXPECT_EQ(values_of(compute(w + 1)), (Floats{2, 3, 4, 5}));
  EXPECT_EQ(values_of(*tensor), values_of(square()));
}

// The readers are built after the update, and are slow or have a low priority.
TEST_F(Update, EveryOtherReaderSeesTheOldValue) {
  const std::vector<std::pair<std::string, std::string>> places{{"cpu0", "cpu0"},   {"cpu0", "cpu1"},
                                                                {"cpu0", "sim0"},   {"sim0", "sim0"},
                                                                {"sim0", "sim0:1"}, {"sim0", "cpu0"}};
  for (const auto& [home, elsewhere] : places) {
    for (uint32_t choice = 0; choice < 32; ++choice) {
      SCOPED_TRACE(testing::Message() << home << ", " << elsewhere << ", choice " << choice);
      graph = ComputingGraph::make();
      graph->options().poison_dead_memory = true;
      graph->options().enable_fusion = choice & 1;
      graph->options().seq_opt.enable_reorder = choice & 2;
      graph->options().force_dynamic_alloc = choice & 4;
      const auto [tensor, w] = share(square(), home);
      const SymbolVar updated = set_priority(AddUpdate::make(w, w.make_scalar_dt(10)), -5);
      const SymbolVar slow_zero = opr::Sleep::make(
          opr::Copy::make(input(*graph, tensor_of({1}, Floats{0})), CompNode::load(home)), 0.001);
      const SymbolVar transposed = set_priority(opr::Dimshuffle::make(w, {1, 0}), 5);
      const SymbolVar far = set_priority(opr::Copy::make(w, CompNode::load(elsewhere)), 5);
      std::vector<std::pair<SymbolVar, Floats>> readers{
          {updated, {11, 12, 13, 14}}, {w, {1, 2, 3, 4}},
          {transposed, {1, 3, 2, 4}},  {set_priority(w + slow_zero, 5), {1, 2, 3, 4}},
          {far, {1, 2, 3, 4}},         {opr::Sleep::make(far, 0.001) * 2, {2, 4, 6, 8}}};
      if (choice & 8) readers.emplace_back(updated - transposed, Floats{10, 9, 11, 10});
      if (choice & 16) std::ranges::reverse(readers);
      std::vector<HostTensorND> results(readers.size());
      ComputingGraph::OutputSpec spec;
      // These callbacks only queue their copies.
      for (size_t i = 0; i < readers.size(); ++i)
        spec.push_back({readers[i].first, [&, i](DeviceTensorND& value) { results[i].copy_from(value); }});
      graph->compile(spec)->execute().wait();
      for (size_t i = 0; i < readers.size(); ++i) EXPECT_EQ(values_of(results[i]), readers[i].second) << i;
      EXPECT_EQ(values_of(*tensor), (Floats{11, 12, 13, 14}));
    }
  }
}

TEST_F(Update, TakesADeltaThatViewsItsTensor) {
  const auto [tensor, w] = share(square());
  graph->compile({{AddUpdate::make(w, opr::Dimshuffle::make(w, {1, 0})), nullptr}})->run();
  EXPECT_EQ(values_of(*tensor), (Floats{2, 5, 5, 8}));
  graph->compile({{AddUpdate::make(w, opr::select(w, 0, integer(*graph, 0))), nullptr}})->run();
  EXPECT_EQ(values_of(*tensor), (Floats{4, 10, 7, 13}));
}

TEST_F(Update, TakesADeltaWhoseShapeOnlyTheRunKnows) {
  const auto [tensor, w] = share(square());
  graph->compile({{AddUpdate::make(w, opr::MarkDynamicVar::make(w * 2)), nullptr}})->run();
  EXPECT_EQ(values_of(*tensor), (Floats{3, 6, 9, 12}));
}

TEST_F(Update, ChainsAndGivesTheValueInBetween) {
  const auto [tensor, w] = share(square());
  const SymbolVar first = AddUpdate::make(w, w);
  const SymbolVar second = AddUpdate::make(first, w.make_scalar_dt(1), {.alpha = 3});
  HostTensorND between;
  graph->compile({{second, nullptr}, copy_to(first, between)})->run();
  EXPECT_EQ(values_of(between), (Floats{2, 4, 6, 8}));
  EXPECT_EQ(values_of(*tensor), (Floats{7, 13, 19, 25}));
}

TEST_F(Update, TwoTensorsUpdateFromEachOthersOldValues) {
  const auto [first, a] = share(tensor_of({1}, Floats{1}));
  const auto [second, b] = share(tensor_of({1}, Floats{2}));
  const auto function =
      graph->compile({{AddUpdate::make(a, b, {.alpha = 0}), nullptr}, {AddUpdate::make(b, a), nullptr}});
  for (int step = 0; step < 4; ++step) function->run();
  EXPECT_EQ(values_of(*first), Floats{8});
  EXPECT_EQ(values_of(*second), Floats{13});
}

TEST_F(Update, TwoVarsOfOneTensorBothGiveTheOldValue) {
  const auto [tensor, w] = share(square());
  const SymbolVar updated = AddUpdate::make(w, w);
  EXPECT_EQ(values_of(compute(opr::matmul(updated, opr::SharedDeviceTensor::make(*graph, tensor)))),
            (Floats{14, 20, 30, 44}));
}

TEST_F(Update, CopyFromTheTensorQueuesBehindTheRun) {
  for (const std::string home : {"cpu0", "sim0"}) {
    const auto [tensor, w] = share(square(), home);
    // The first is in place, and the second is copied.
    for (const SymbolVar source : {w, opr::Dimshuffle::make(w, {1, 0})}) {
      tensor->copy_from(tensor_of({2, 2}, Floats(4, 1))).sync();
      const auto function =
          graph->compile({{AddUpdate::make(w, opr::Sleep::make(w, 0.01) + source), nullptr}});
      function->execute();
      EXPECT_EQ(values_of(*tensor), Floats(4, 3));
      function->wait();
    }
  }
}

TEST_F(Update, WorksInASessionBesideState) {
  const auto [tensor, w] = share(tensor_of({1}, Floats{0}));
  const SymbolVar h = opr::Input::make(*graph, dtype::Float32(), {1});
  graph->options().state = {{"next", "h"}};
  Session session = graph->compile_session({{"h", h}}, {{"next", h + 1}, {"total", AddUpdate::make(w, h)}});
  for (int step = 0; step < 4; ++step) session.run();
  EXPECT_EQ(values_of(session.output("total")), Floats{6});
  EXPECT_EQ(values_of(*tensor), Floats{6});
  EXPECT_EQ(session.summary().state_bytes, 4);
}

TEST_F(Update, RefusesWhatItCannotWrite) {
  const auto [tensor, w] = share(square());
  const SymbolVar n = share(tensor_of<int32_t>({1}, {0})).var;
  expect_error([&] { AddUpdate::make(w, {}); }, {"empty var"});
  for (const SymbolVar dest : {w + 1, w.flatten(), input(*graph, square()), constant(square())})
    expect_error([&] { AddUpdate::make(dest, w); }, {"is no SharedDeviceTensor"});
  expect_error([&] { AddUpdate::make(w, n); }, {"the delta is int32", "float32"});
  expect_error([&] { AddUpdate::make(n, n, {.beta = 0.5}); }, {"0.5 is no whole number"});
  expect_error([&] { AddUpdate::make(w, w.reshape({1, 2, 2})); }, {"higher rank"});
  expect_error([&] { compute(AddUpdate::make(n, n.broadcast({3}))); },
               {"extents of the sum and of the tensor"});
  expect_error([&] { compute(AddUpdate::make(w, w) + AddUpdate::make(w, w * 2)); }, {"both update"});
  const auto update = [&] { return SymbolVarArray{AddUpdate::make(w, w * 3)}; };
  expect_error<Unsupported>([&] { opr::if_else(n, update, update); }, {"a body cannot hold the AddUpdate"});
  EXPECT_EQ(values_of(*tensor), values_of(square()));

  const auto function = graph->compile({{AddUpdate::make(w, w), nullptr}});
  TensorLayout transposed = tensor->layout();
  std::swap(transposed.stride[0], transposed.stride[1]);
  *tensor = tensor->sub(transposed);
  expect_error([&] { function->run(); }, {"must be contiguous"});
}

}  // namespace
}  // namespace inlay::test
