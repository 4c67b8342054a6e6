// What a plan asks of the driver, against what it has announced.

#include "opencl/network.h"
#include "streaming/fixture.h"

namespace inlay::test {
namespace {

class OpenClMemory : public WatchedDriver {
 protected:
  static size_t announced(Session& session) { return session.summary().process.device_bytes.value(); }

  Perceptron network;
};

TEST_F(OpenClMemory, IsAsAnnouncedAndServesEverySizeWithoutMoreCalls) {
  network.options().max_dims["n"] = 9;
  const CompNode device = open();
  Session session = network.compile(device);
  size_t arena = 0;
  const auto receiver =
      session.event().register_receiver<event::StaticMemAlloc>([&](const auto& announcement) {
        if (announcement.comp_node == device) arena = announcement.alloc_size;
      });
  network.expect_right(session, 9);
  EXPECT_EQ(arena, 2 * 9 * Perceptron::kWidth * sizeof(float));
  EXPECT_EQ(calls().peak_bytes, announced(session));
  EXPECT_FALSE(session.summary().process.bytes);

  const size_t buffers = calls().buffers_made;
  const size_t builds = calls().builds;
  EXPECT_LT(builds, Perceptron::kLayers);
  for (const size_t rows : {1, 0, 5}) network.expect_right(session, rows);
  EXPECT_EQ(calls().buffers_made, buffers);
  EXPECT_EQ(calls().builds, builds);
}

TEST_F(OpenClMemory, WeightsStreamOnASecondQueueAndTheHostNeverWaits) {
  network.options().fixed_dims["n"] = 5;
  Session resident = network.compile(opencl_node());
  const size_t limit = Perceptron::kWeightBytes / 3 + resident.arena_bytes();
  network.options().device_memory_limit = limit;
  Session limited = network.compile(open());
  expect_same_bits(resident, limited, Perceptron::feed(5));
  EXPECT_LE(announced(limited), limit);
  EXPECT_EQ(calls().peak_bytes, announced(limited));

  const size_t buffers = calls().buffers_made;
  const size_t first_launch = calls().launches;
  calls().waits.clear();
  calls().uploaded_bytes.clear();
  expect_same_bits(resident, limited, Perceptron::feed(5));
  EXPECT_EQ(calls().buffers_made, buffers);
  EXPECT_GT(calls().barriers, Perceptron::kLayers);
  for (const size_t launches : calls().waits)
    EXPECT_TRUE(launches == first_launch || launches == calls().launches);
  std::set<size_t> by_queue;
  for (const auto& [queue, bytes] : calls().uploaded_bytes) by_queue.insert(bytes);
  EXPECT_EQ(by_queue, (std::set{5 * Perceptron::kWidth * sizeof(float),
                                limited.summary().process.streamed_weight_bytes}));
}

TEST_F(OpenClMemory, TheDefaultLimitIsTheDevicesOwn) {
  calls().memory = 300'000;
  network.options().fixed_dims["n"] = 3;
  Session session = network.compile(open());
  network.expect_right(session, 3);
  EXPECT_LE(calls().peak_bytes, 300'000U);
}

TEST_F(OpenClMemory, ARefusalNamesTheLeastLimitAndTilesReachIt) {
  constexpr size_t kRows = 200;
  network.options().fixed_dims["n"] = kRows;
  network.options().device_memory_limit = 1;
  const CompNode device = open();
  expect_error<NotEnoughMemory>([&] { network.compile(device); }, {"of 1 bytes on watched", "of arena"});
  const size_t least = needed_by([&] { network.compile(device); });
  network.options().device_memory_limit = least;
  Session session = network.compile(device);
  network.expect_right(session, kRows);
  EXPECT_EQ(calls().peak_bytes, least);
}

TEST_F(OpenClMemory, APlanForOtherShapesTakesThePlaceOfTheLast) {
  constexpr size_t kLimit = 900'000;
  network.options().device_memory_limit = kLimit;
  Session session = network.compile(open());
  for (const size_t rows : {1, 150, 3, 1}) network.expect_right(session, rows);
  EXPECT_LE(calls().peak_bytes, kLimit);
}

TEST_F(OpenClMemory, WeightsThatStayedGiveWayToALargerArena) {
  calls().memory = Perceptron::kWeightBytes + 100'000;
  Session session = network.compile(open());
  for (const size_t rows : {1, 150, 1}) {
    network.expect_right(session, rows);
    EXPECT_EQ(calls().live_bytes, announced(session));
  }
}

TEST_F(OpenClMemory, NoBufferIsLargerThanTheDeviceAllows) {
  // Less than a weight, and than two of the tensors.
  constexpr size_t kLargest = 160 << 10;
  calls().most_in_one_buffer = kLargest;
  network.options().fixed_dims["n"] = 100;
  Session session = network.compile(open());
  network.expect_right(session, 100);
  EXPECT_GT(session.arena_bytes(), kLargest);
  EXPECT_EQ(session.summary().process.streamed_weight_bytes, Perceptron::kWeightBytes);
  EXPECT_EQ(calls().largest_buffer, kLargest);
  EXPECT_EQ(calls().peak_bytes, announced(session));
}

TEST_F(OpenClMemory, ATensorThatNoBufferHoldsIsTiled) {
  calls().most_in_one_buffer = 64 << 10;
  const auto graph = make_graph();
  graph->options().default_comp_node = open();
  const SymbolVar x = input(*graph, counting({200})->comp_node({}));
  const SymbolVar table = x.reshape({200, 1}) - x.reshape({1, 200});
  const Floats sums = values_of(compute(opr::Reduce::make(table, opr::Reduce::Mode::SUM, 1)));
  for (size_t row = 0; row < 200; ++row) EXPECT_EQ(sums[row], 200 * static_cast<float>(row) - 19'900);
  expect_error<NotEnoughMemory>([&] { compute(table); }, {"160000 bytes", "has at most 65536"});
}

TEST_F(OpenClMemory, ASavedPlanKeepsItsLimitOrTakesAnother) {
  const ScratchFolder folder;
  const std::string file = folder.path("plan.inlay");
  network.options().fixed_dims["n"] = 4;
  network.options().device_memory_limit = 700'000;
  Session compiled = network.compile(opencl_node());
  compiled.save(file);
  Session same = Session::load(file);
  EXPECT_EQ(announced(same), announced(compiled));
  expect_same_bits(compiled, same, Perceptron::feed(4));
  Session smaller = Session::load(file, {.device_memory_limit = 100'000});
  EXPECT_LE(announced(smaller), 100'000U);
  expect_same_bits(compiled, smaller, Perceptron::feed(4));
  expect_error<Unsupported>([&] { Session::load(file, {.memory_limit = 1 << 30}); },
                            {"limit the device's memory"});
}

TEST_F(OpenClMemory, EncodedWeightsStayEncoded) {
  network.options().fixed_dims["n"] = 3;
  for (const auto& [encoding, share] : {std::pair{WeightEncoding::kFloat16, 0.52},
                                        {WeightEncoding::kInt8, 0.28},
                                        {WeightEncoding::kInt4, 0.18}}) {
    network.options().weights = encoding;
    network.options().device_memory_limit.reset();
    Session resident = network.compile(opencl_node());
    EXPECT_LT(announced(resident), share * Perceptron::kWeightBytes);
    network.expect_right(resident, 3, 1e-4);
    network.options().device_memory_limit = 60'000;
    Session limited = network.compile(opencl_node());
    expect_same_bits(resident, limited, Perceptron::feed(3));
  }
}

TEST_F(OpenClMemory, AGrowingStateStaysOnTheDevice) {
  const auto graph = make_graph();
  const SymbolVar row = opr::Input::make(*graph, dtype::Float32(), {1, 1000});
  const SymbolVar past = opr::Input::make(*graph, dtype::Float32(), {Dim::symbol("rows"), 1000});
  const SymbolVar present = opr::Concat::make({past, row * 2}, 0);
  graph->options().max_dims["rows"] = 50;
  graph->options().state = {{"present", "past"}};
  graph->options().default_comp_node = open();
  Session session = graph->compile_session(
      {{"row", row}, {"past", past}},
      {{"sums", opr::Reduce::make(present, opr::Reduce::Mode::SUM, 0)}, {"present", present}});
  for (int step = 0; step < 5; ++step) run_on(session, {{"row", *counting({1, 1000})}});
  EXPECT_EQ(values_of(session.output("sums"))[7], 70);
  EXPECT_EQ(values_of(session.state("past"))[4007], 14);
  ASSERT_EQ(calls().uploaded_bytes.size(), 1U);
  EXPECT_EQ(calls().uploaded_bytes.begin()->second, 5 * 4000U);
  EXPECT_EQ(calls().peak_bytes, announced(session));
  EXPECT_GT(announced(session), 50 * 4000U);
}

}  // namespace
}  // namespace inlay::test
