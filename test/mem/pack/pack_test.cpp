#include "inlay/mem/pack.h"

#include <gtest/gtest.h>

#include "inlay/core/error.h"
#include "inlay/mem/buffers_csv.h"
#include "instances.h"

namespace inlay::mem {
namespace {

using test::Dice;
using test::hard_buffers;
using test::jigsaw;
using test::kHardBound;
using test::without_hints;

constexpr int64_t kAmpleEffort = 2'000'000'000;

Placement checked_pack(const std::vector<Buffer>& buffers, const PackOptions& options = {}) {
  Placement placement = pack(buffers, options);
  EXPECT_EQ(validate(buffers, placement.offsets, placement.height), std::nullopt);
  EXPECT_GE(placement.height, placement.lower_bound);
  return placement;
}

std::vector<Buffer> random_buffers(int count, int64_t longest, unsigned seed) {
  Dice dice(seed);
  std::vector<Buffer> buffers(count);
  for (Buffer& buffer : buffers) {
    buffer.lower = dice.between(0, count);
    buffer.upper = buffer.lower + dice.between(1, longest);
    buffer.size = dice.between(1, 1000);
  }
  return buffers;
}

TEST(Pack, ReusesTheBytesOfDeadBuffers) {
  const Placement placement = checked_pack({{"a", 0, 2, 64}, {"b", 1, 3, 128}, {"c", 2, 4, 64}});
  EXPECT_EQ(placement.status, PackStatus::kOptimal);
  EXPECT_EQ(placement.height, 192);
  EXPECT_EQ(placement.lower_bound, 192);
}

TEST(Pack, BuffersThatTakeNoRoomStillLieWithinTheHeight) {
  EXPECT_EQ(checked_pack({}).height, 0);
  EXPECT_EQ(checked_pack({{"no bytes", 0, 5, 0}, {"no steps", 3, 3, 8}, {"c", 0, 5, 16}}).height, 16);
  const Placement alone = checked_pack({{"no steps", 3, 3, 8}});
  EXPECT_EQ(alone.height, 8);
  EXPECT_EQ(alone.status, PackStatus::kOptimal);
}

TEST(Pack, ProvesThatTheBoundCannotAlwaysBeMet) {
  // Four bytes are live in every step, yet five are needed.
  const std::vector<Buffer> buffers = {{"a", 0, 1, 2}, {"b", 0, 2, 2}, {"c", 1, 4, 1}, {"d", 1, 3, 1},
                                       {"e", 2, 3, 1}, {"f", 2, 4, 1}, {"g", 3, 5, 2}, {"h", 4, 5, 2}};
  const Placement least = checked_pack(buffers);
  EXPECT_EQ(least.lower_bound, 4);
  EXPECT_EQ(least.height, 5);
  EXPECT_EQ(least.status, PackStatus::kOptimal);
  const Placement tight = pack(buffers, {.capacity = 4});
  EXPECT_EQ(tight.status, PackStatus::kInfeasible);
  EXPECT_NE(tight.reason.find("every arrangement"), std::string::npos);
}

TEST(Pack, LeavesThePaddingOfTheTopmostBufferOut) {
  const Placement placement = checked_pack({{"a", 0, 1, 65, 64}, {"b", 0, 1, 100, 64}, {"c", 0, 1, 64, 64}});
  EXPECT_EQ(placement.offsets[0], 192);
  EXPECT_EQ(placement.height, 257);
  EXPECT_EQ(placement.status, PackStatus::kOptimal);
}

TEST(Pack, InterlocksBuffersWithWindows) {
  // Each shrinks to the half that the other has left.
  const std::vector<Buffer> buffers = {
      {.id = "a", .upper = 2, .size = 8, .gaps = {{1, 2, 4, 8}}},
      {.id = "b", .lower = 1, .upper = 3, .size = 8, .gaps = {{1, 2, 0, 4}}}};
  EXPECT_EQ(checked_pack(buffers).offsets, (std::vector<int64_t>{0, 0}));
}

TEST(Pack, SolvesJigsawsThatGreedyMethodsCannot) {
  int beyond_greedy = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    const std::vector<Buffer> buffers = without_hints(jigsaw(30, 500, seed));
    beyond_greedy += checked_pack(buffers, {.effort = 0}).height > 500 ? 1 : 0;
    EXPECT_EQ(checked_pack(buffers, {.effort = kAmpleEffort}).height, 500) << "seed " << seed;
  }
  EXPECT_GT(beyond_greedy, 15);
}

TEST(Pack, SolvesJigsawsWithAlignmentsAndPins) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Dice dice(seed);
    std::vector<Buffer> buffers = jigsaw(25, 200, seed);
    for (Buffer& buffer : buffers) {
      if (dice.one_in(8)) buffer.offset = buffer.hint;
      const int64_t alignment = dice.between(1, 8);
      if (*buffer.hint % alignment == 0) buffer.alignment = alignment;
    }
    EXPECT_TRUE(checked_pack(without_hints(buffers), {.capacity = 200, .effort = kAmpleEffort}).fits())
        << seed;
  }
}

TEST(Pack, SmallAlignmentsAndGapsDoNotSpoilAJigsaw) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    Dice dice(seed);
    std::vector<Buffer> buffers = without_hints(jigsaw(40, 500, seed));
    for (Buffer& buffer : buffers) {
      buffer.size = 64 * buffer.size - dice.between(0, 63);
      buffer.alignment = dice.one_in(2) ? 64 : 8;
      if (buffer.upper - buffer.lower > 2) buffer.gaps = {{buffer.lower + 1, buffer.lower + 2}};
    }
    EXPECT_TRUE(checked_pack(buffers, {.capacity = 64 * 500, .effort = kAmpleEffort}).fits()) << seed;
  }
}

TEST(Pack, RepairsThePeaksOfALargeSet) {
  const std::vector<Buffer> buffers = random_buffers(5000, 24, 3);
  EXPECT_EQ(checked_pack(buffers, {.effort = 0}).status, PackStatus::kFeasible);
  EXPECT_EQ(checked_pack(buffers, {.effort = kAmpleEffort}).status, PackStatus::kOptimal);
}

TEST(Pack, ImprovesALargeSetWithAlignmentsPinsAndGaps) {
  std::vector<Buffer> buffers = random_buffers(600, 40, 4);
  Dice dice(4);
  for (Buffer& buffer : buffers) {
    buffer.alignment = int64_t{1} << dice.between(0, 6);
    if (dice.one_in(3)) {
      const int64_t time = dice.between(buffer.lower, buffer.upper);
      buffer.gaps = {
          {time, dice.between(time, buffer.upper), buffer.size / 4, buffer.size / dice.between(1, 4)}};
    }
  }
  for (int i = 0; i < 8; ++i) buffers[i].offset = 1024 * i;
  EXPECT_LT(checked_pack(buffers, {.effort = 100'000'000}).height,
            checked_pack(buffers, {.effort = 0}).height);
}

TEST(Pack, NestedLifetimesNeedNoSearch) {
  std::vector<Buffer> buffers;
  for (int depth = 0; depth < 20'000; ++depth) buffers.push_back({"", depth, 50'000 - depth, depth % 7 + 1});
  EXPECT_EQ(checked_pack(buffers, {.effort = 0}).status, PackStatus::kOptimal);
}

TEST(Pack, KeepsGoodHintsAndGetsOverBadOnes) {
  std::vector<Buffer> buffers = jigsaw(60, 1000, 5);
  const Placement hinted = checked_pack(buffers, {.effort = 0});
  for (size_t i = 0; i < buffers.size(); ++i) EXPECT_EQ(hinted.offsets[i], buffers[i].hint);
  for (Buffer& buffer : buffers) *buffer.hint *= 3;
  EXPECT_EQ(checked_pack(buffers, {.effort = 0}).height, 1000) << "their order is still right";
  for (Buffer& buffer : buffers) buffer.hint = std::numeric_limits<int64_t>::max();
  EXPECT_TRUE(checked_pack(buffers).fits());
}

TEST(Pack, StopsAtTheFirstFitUnlessToldToMinimize) {
  const std::vector<Buffer> buffers = without_hints(jigsaw(30, 500, 1));
  EXPECT_EQ(checked_pack(buffers, {.capacity = 5000, .effort = kAmpleEffort}).status, PackStatus::kFeasible);
  EXPECT_EQ(checked_pack(buffers, {.capacity = 5000, .minimize = true, .effort = kAmpleEffort}).height, 500);
}

TEST(Pack, IsDeterministicAtEachThreadCount) {
  for (const int threads : {1, 3}) {
    const PackOptions options{.effort = 10'000'000, .threads = threads};
    EXPECT_EQ(checked_pack(hard_buffers(), options).offsets, pack(hard_buffers(), options).offsets);
  }
}

TEST(Pack, HeightDoesNotDependOnTheOrderOfTheBuffers) {
  std::vector<Buffer> buffers = hard_buffers();
  const int64_t height = pack(buffers).height;
  std::ranges::reverse(buffers);
  EXPECT_EQ(pack(buffers).height, height);
}

TEST(Pack, ReturnsItsBestWhenStoppedOrOutOfTime) {
  std::atomic<bool> stop = false;
  std::vector<int64_t> heights;
  const auto note = [&](const PackProgress& progress) {
    if (progress.height) heights.push_back(*progress.height);
    stop = progress.steps > 2'000'000;
  };
  const Placement stopped = checked_pack(
      hard_buffers(), {.effort = PackOptions::kUnlimitedEffort, .stop = &stop, .progress = note});
  EXPECT_EQ(stopped.status, PackStatus::kFeasible);
  EXPECT_TRUE(std::ranges::is_sorted(heights, std::greater()));
  EXPECT_EQ(stopped.height, heights.back());

  const Placement late = checked_pack(
      hard_buffers(),
      {.capacity = kHardBound, .effort = PackOptions::kUnlimitedEffort, .timeout = std::chrono::seconds(0)});
  EXPECT_EQ(late.status, PackStatus::kTimeout);
  EXPECT_GT(late.height, kHardBound);
}

TEST(Pack, SaysWhyNothingFits) {
  EXPECT_EQ(
      pack(std::vector<Buffer>{{"a", 0, 9, 5}, {"b", 7, 8, 6}, {"c", 8, 9, 1}}, {.capacity = 10}).reason,
      "at time step 7 the live buffers need 11 bytes, 1 more than the capacity 10: 'b' (6), 'a' (5)");
  EXPECT_EQ(pack(std::vector<Buffer>{{"a", 0, 9, 5, 1, 8}}, {.capacity = 10}).reason,
            "buffer 'a' has 5 bytes and is pinned at 8, so it ends past the capacity 10");
  const Placement collision = pack(std::vector<Buffer>{{"a", 0, 9, 5, 1, 0}, {"b", 3, 4, 5, 1, 4}});
  EXPECT_EQ(collision.status, PackStatus::kInfeasible);
  EXPECT_EQ(collision.reason, "the pinned buffers 'a' and 'b' both hold byte 4 at time step 3");
}

TEST(Pack, HandlesExtremeTimesAndSizes) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  constexpr int64_t kHuge = (int64_t{1} << 61) + 1;
  const std::vector<Buffer> buffers = {
      {"a", -kMost - 1, 1, kHuge}, {"b", 0, kMost, kHuge + 1, 2}, {"c", 1, 2, 3, kHuge}};
  EXPECT_LE(checked_pack(buffers, {.capacity = kMost, .minimize = true}).height, 2 * kHuge + 2);
  EXPECT_THROW(pack(std::vector<Buffer>(4, buffers[0])), InvalidArgument);
}

TEST(Pack, RefusesMalformedBuffersAndOptions) {
  const std::vector<Buffer> reversed = {{"a", 2, 1, 8}};
  EXPECT_THROW(pack(reversed), InvalidArgument);
  EXPECT_THROW(lower_bound(reversed), InvalidArgument);
  EXPECT_THROW(pack({}, {.capacity = -1}), InvalidArgument);
  EXPECT_THROW(pack({}, {.effort = -1}), InvalidArgument);
  EXPECT_THROW(pack({}, {.timeout = std::chrono::seconds(-1)}), InvalidArgument);
  EXPECT_THROW(pack({}, {.threads = 0}), InvalidArgument);
}

TEST(Pack, FitsMiniMallocsChallengingSetsInEitherDirectionOfTime) {
  const std::filesystem::path folder = INLAY_TEST_DATA_DIR "/packing";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is missing";
  for (const char name : std::string_view("ABCDEFGHIJK")) {
    std::vector<Buffer> buffers = read_buffers_csv(folder / (std::string(1, name) + ".csv"));
    for (const char* direction : {"forwards", "backwards"}) {
      EXPECT_TRUE(checked_pack(buffers, {.capacity = 1 << 20, .effort = kAmpleEffort}).fits())
          << name << direction;
      for (Buffer& buffer : buffers) buffer = {buffer.id, -buffer.upper, -buffer.lower, buffer.size};
    }
  }
}

}  // namespace
}  // namespace inlay::mem
