// The timing of a loop in exact rows, and the verifier on loops that have been damaged.

#include "inlay/exec/verify.h"
#include "support/tensors.h"
#include "tiling/timing.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;

constexpr InputWindow kThreeRows{.first = -1, .last = 1};
constexpr int64_t kExtent = 100;
constexpr size_t kInput = 7;

Stage stage_reading(std::optional<size_t> producer, const InputWindow& window,
                    Result result = Result::kLineBuffer) {
  return {.result = result,
          .operands = {{producer, window, producer.value_or(kInput)}},
          .extent = kExtent,
          .row_bytes = 4};
}

/// Two convolutions, and the sum of their result and the loop's input.
std::vector<Stage> residual_block() {
  std::vector<Stage> stages{stage_reading({}, kThreeRows), stage_reading(0, kThreeRows, Result::kWhole)};
  stages[1].operands.push_back({{}, InputWindow(), kInput, true});
  return stages;
}

TEST(StageTiming, ProducerLeadsByTheHaloAndKeepsIt) {
  const std::vector<StageTiming> timings = time_stages(residual_block(), {.units = 2});
  EXPECT_EQ(timings[0].produced.after(0), 3);
  EXPECT_EQ(timings[1].produced.after(0), 2);
  EXPECT_EQ(timings[0].halo, 2);
  EXPECT_EQ(timings[0].capacity, 4);
}

TEST(StageTiming, FinerStagesTakeMoreTurns) {
  std::vector<Stage> stages{stage_reading({}, {}), stage_reading(0, {}),
                            stage_reading(1, {.step = 4, .last = 3}, Result::kWhole)};
  stages[0].unit = stages[1].unit = 4;
  const std::vector<StageTiming> timings = time_stages(stages, {.units = 1, .least_rows = 1});
  EXPECT_EQ(timings[0].produced.turns(), 4);
  EXPECT_EQ(timings[0].capacity, 1);
  EXPECT_EQ(timings[1].capacity, 4);
}

TEST(StageTiming, InputIsOverwrittenOnlyBehindItsLastReader) {
  std::vector<Stage> stages = residual_block();
  EXPECT_TRUE(is_safe({1, kInput, 0}, stages, time_stages(stages, {})));
  EXPECT_FALSE(is_safe({1, kInput, 1}, stages, time_stages(stages, {})));
  // Without a halo on the second, the first is not ahead, and reads the row before its own.
  stages[1].operands[0].window = InputWindow();
  EXPECT_FALSE(is_safe({1, kInput, 0}, stages, time_stages(stages, {})));
}

class LoopVerifier : public testing::Test {
 protected:
  LoopVerifier() {
    const std::vector<StageTiming> timings = time_stages(residual_block(), {.units = 2});
    loop.inputs.resize(1);
    loop.stages = {{.name = "first",
                    .split = {size_t{0}, {kThreeRows}},
                    .operands = {{.input = 0}},
                    .most_rows = kExtent,
                    .timing = timings[0],
                    .line_buffer = 0,
                    .halo = 1},
                   {.name = "second",
                    .split = {size_t{0}, {kThreeRows, InputWindow()}},
                    .operands = {{.producer = 0}, {.input = 0, .may_be_overwritten = true}},
                    .result = Result::kWhole,
                    .most_rows = kExtent,
                    .timing = timings[1],
                    .output = 0,
                    .last_reads = {0}}};
    loop.ranges = {{"rows", {dtype::Float32(), {4}}, 16, 0, 2, false, 8},
                   {"halo", {dtype::Float32(), {2}}, 8, 0, 1, true, 0}};
    loop.lasting_bytes = 8;
    loop.scratch_bytes = 24;
    loop.overwrites = {{0, 0}};
  }

  void expect_fault(const std::string& fault) {
    test::expect_error<InternalError>([&] { exec::verify_loop(loop, "block"); }, {fault});
  }

  exec::Loop loop;
};

TEST_F(LoopVerifier, AcceptsASoundLoop) { EXPECT_NO_THROW(exec::verify_loop(loop, "block")); }

TEST_F(LoopVerifier, FindsAProducerThatLags) {
  --loop.stages[0].timing.produced.in_first_round[0];
  loop.overwrites.clear();
  expect_fault("before it is made");
}

TEST_F(LoopVerifier, FindsAHaloThatIsDropped) {
  ++loop.stages[0].timing.needed.in_first_round[0];
  expect_fault("after it is dropped");
}

TEST_F(LoopVerifier, FindsRangesThatAreTooSmall) {
  loop.ranges[1].type.shape[0] = 1;
  expect_fault("no place for the rows");
  loop.ranges[0].type.shape[0] = 3;
  expect_fault("does not fit its buffer");
}

TEST_F(LoopVerifier, FindsRangesThatCollideOrEndEarly) {
  loop.ranges[0].end_stage = 1;
  expect_fault("while others have its buffer");
  loop.ranges[0].offset = 4;
  expect_fault("'halo' overlaps 'rows'");
}

TEST_F(LoopVerifier, FindsAnInputThatIsOverwrittenTooSoon) {
  loop.stages[0].split.windows[0]->first = -2;
  expect_fault("read later");
}

}  // namespace
}  // namespace inlay::plan
