// What a memory limit announces, refuses and counts.

#include <thread>

#include <fcntl.h>
#include <unistd.h>
#include "streaming/fixture.h"

namespace inlay::test {
namespace {

constexpr size_t kWidth = 512;
constexpr size_t kLayerBytes = kWidth * kWidth * sizeof(float);

class Limit : public Streaming {
 protected:
  SymbolVar chain(SymbolVar value, int layers = 8) {
    for (int i = 0; i < layers; ++i) value = opr::tanh(opr::matmul(value, weights({kWidth, kWidth})));
    return value;
  }
};

TEST_F(Limit, RefusesWithTheLeastSizeAndWhatSetsIt) {
  const SymbolVar y = chain(declare({4, kWidth}));
  const size_t least = least_for(y);
  expect_error<NotEnoughMemory>(
      [&] { compile(y, least - 1); },
      {"the least that will do is " + std::to_string(least), "window for the weights of matmul"});
  EXPECT_EQ(compile(y, least).summary().process.bytes, least);
}

TEST_F(Limit, KeepsAsManyWeightsAsFit) {
  const SymbolVar y = chain(declare({4, kWidth}), 16);
  const PlanSummary::Process whole = compile(y).summary().process;
  EXPECT_EQ(whole.resident_weight_bytes, 16 * kLayerBytes);
  EXPECT_EQ(compile(y, whole.bytes).summary().process.streamed_weight_bytes, 0);
  const PlanSummary::Process part = compile(y, least_for(y) + 8 * kLayerBytes).summary().process;
  EXPECT_GE(part.resident_weight_bytes, 4 * kLayerBytes);
  EXPECT_EQ(part.resident_weight_bytes + part.streamed_weight_bytes, 16 * kLayerBytes);
  EXPECT_GT(part.relative_time, 1);
}

TEST_F(Limit, TilesWhatStreamingCannotShrink) {
  const SymbolVar y = opr::reduce_ax_sum(chain(declare({8192, 1}) * weights({kWidth}), 2), 1);
  Session whole = compile(y);
  Session limited = compile(y, whole.summary().process.bytes.value() - whole.arena_bytes() / 2);
  EXPECT_GT(limited.summary().trade_off.loops, 0);
  EXPECT_LT(limited.arena_bytes(), whole.arena_bytes() / 2 + 3 * kLayerBytes);
}

TEST_F(Limit, OffersOnlySizesThatItThenMeets) {
  const SymbolVar y = chain(declare({2048, 1}) * weights({kWidth}), 16);
  graph->options().sweep = true;
  const std::vector<PlanSummary::Process> sweep = compile(y).summary().memory_sweep;
  graph->options().sweep = false;
  ASSERT_GT(sweep.size(), 3);
  EXPECT_EQ(sweep.back().bytes, least_for(y));
  for (const PlanSummary::Process& offer : sweep)
    EXPECT_LE(compile(y, offer.bytes).summary().process.bytes, offer.bytes);
}

TEST_F(Limit, AnnouncesTheProcessBeforeAnythingRuns) {
  const SymbolVar y = chain(declare({4, kWidth}));
  Session session = compile(y, least_for(y));
  std::vector<std::optional<size_t>> announced;
  const auto receiver =
      session.event().register_receiver<event::ProcessMemory>([&](const event::ProcessMemory& event) {
        announced.push_back(event.process_bytes);
        EXPECT_EQ(event.streamed_weight_bytes, 8 * kLayerBytes);
      });
  const auto starts = session.event().register_receiver<event::CompSeqExecBeforeStart>(
      [&](const event::CompSeqExecBeforeStart&) { EXPECT_EQ(announced.size(), 1); });
  for (int run = 0; run < 2; ++run) run_on(session, {{"x", *random_tensor({4, kWidth})}});
  EXPECT_EQ(announced, std::vector{session.summary().process.bytes});
}

TEST_F(Limit, IsSavedWithThePlan) {
  const SymbolVar y = chain(declare({4, kWidth}));
  graph->options().for_saving = true;
  const size_t least = least_for(y);
  Session session = compile(y, least);
  expect_error([&] { run_on(session, {{"x", *random_tensor({4, kWidth})}}); }, {"for_saving"});
  session.save(file);
  EXPECT_EQ(load().summary().process.bytes, least);
  EXPECT_EQ(load(1 << 30).summary().process.streamed_weight_bytes, 0);
  // The default number of threads gives way to the limit, and so does the limit to a larger program.
  EXPECT_EQ(Session::load(file).summary().process.bytes, least);
  EXPECT_EQ(Session::load(file, {.threads = 1, .reserved_bytes = 5000}).summary().process.bytes,
            least + 5000);
  EXPECT_GT(needed_by([&] { load(std::nullopt, 2); }), least);
}

TEST_F(Limit, MakesAFailedReadAnErrorAndRunsAgain) {
  const SymbolVar y = chain(declare({4, kWidth}));
  const Feed feed{{"x", *random_tensor({4, kWidth})}};
  Session resident = compile(y);
  Session limited = compile(y, least_for(y) + kLayerBytes);
  expect_same_bits(resident, limited, feed);
  // Some of these fall on the look at the page cache, which is the first to open a file.
  for (const int read : {1, 2, 9, 15, 20}) {
    reads_to_fail = read;
    expect_error([&] { limited.run(); }, {"the disk has failed"});
    expect_same_bits(resident, limited, feed);
  }
}

TEST_F(Limit, RunsFromAFileThatIsNotCached) {
  const SymbolVar y = chain(declare({4, kWidth}), 48);
  Session resident = compile(y);
  resident.save(file);
  Session limited = load(needed_by([&] { load(1); }) + kLayerBytes);
  for (int run = 0; run < 3; ++run) {
    const int descriptor = open(file.c_str(), O_RDONLY);
    fsync(descriptor);
    EXPECT_EQ(posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED), 0);
    close(descriptor);
    expect_same_bits(resident, limited, {{"x", *random_tensor({4, kWidth})}});
  }
}

TEST_F(Limit, SurvivesAFileThatIsCutOffDuringARun) {
  const SymbolVar y = chain(declare({4, kWidth}));
  compile(y).save(file);
  Session session = load(needed_by([&] { load(1); }));
  const auto cutter = session.event().register_receiver<event::AfterKernel>(
      [&](const event::AfterKernel&) { std::filesystem::resize_file(file, 4096); });
  expect_error([&] { run_on(session, {{"x", *random_tensor({4, kWidth})}}); }, {"plan.inlay"});
}

TEST_F(Limit, StopsARunBeforeATensorOutsideThePlanPassesIt) {
  constexpr size_t kCount = 1 << 18;
  // Fusion would give the result a bound.
  graph->options().enable_fusion = false;
  const SymbolVar y = opr::nonzero(declare({kCount}));
  const size_t limit = least_for(y) + (1 << 20);
  Session session = compile(y, limit);
  EXPECT_EQ(session.summary().process.bytes, std::nullopt);
  std::vector<float> values(kCount, 1);
  // The result has 2 MiB, and the least size has room for planning besides.
  EXPECT_NEAR(needed_by([&] { run_on(session, {{"x", tensor_of({kCount}, values)}}); }), limit + (1 << 20),
              64 << 10);
  std::fill_n(values.begin(), kCount / 2, 0);
  for (int run = 0; run < 3; ++run) run_on(session, {{"x", tensor_of({kCount}, values)}});
  EXPECT_EQ(session.output("y").shape(), (TensorShape{1, kCount / 2}));
}

TEST_F(Limit, CountsBoundedTensorsOutsideThePlan) {
  const SymbolVar y = chain(declare({300, kWidth}), 3);
  graph->options().force_dynamic_alloc = true;
  Session resident = compile(y);
  Session limited = compile(y, least_for(y));
  EXPECT_EQ(limited.summary().process.dynamic_bytes, 2 * 300 * kWidth * sizeof(float));
  expect_same_bits(resident, limited, {{"x", *random_tensor({300, kWidth})}});
}

TEST_F(Limit, IsSharedByThePlansForSeveralShapes) {
  x = opr::Host2DeviceCopy::make(*graph, random_tensor({1, kWidth}));
  const SymbolVar y = chain(x);
  const size_t limit = least_for(y) + 5 * kLayerBytes;
  Session resident = compile(y);
  Session limited = compile(y, limit);
  for (const size_t rows : {1, 500, 20, 500, 1, 20}) {
    expect_same_bits(resident, limited, {{"x", *random_tensor({rows, kWidth})}});
    EXPECT_LE(limited.summary().process.bytes.value(), limit);
  }
  EXPECT_EQ(limited.plan_count(), 3);
  EXPECT_GT(needed_by([&] { run_on(limited, {{"x", *random_tensor({4000, kWidth})}}); }), limit);
  expect_same_bits(resident, limited, {{"x", *random_tensor({20, kWidth})}});
}

TEST_F(Limit, GivesEachForkAWindowOfItsOwn) {
  const SymbolVar y = chain(declare({4, kWidth}));
  Session resident = compile(y);
  Session limited = compile(y, least_for(y) + kLayerBytes);
  std::thread other([&, expected = resident.fork(), fork = limited.fork()]() mutable {
    for (uint32_t run = 0; run < 3; ++run)
      expect_same_bits(expected, fork, {{"x", *random_tensor({4, kWidth}, run)}});
  });
  for (uint32_t run = 5; run < 8; ++run)
    expect_same_bits(resident, limited, {{"x", *random_tensor({4, kWidth}, run)}});
  other.join();
}

}  // namespace
}  // namespace inlay::test
