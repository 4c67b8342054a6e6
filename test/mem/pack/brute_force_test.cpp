#include <gtest/gtest.h>

#include <array>
#include <sstream>

#include "inlay/mem/buffers_csv.h"
#include "instances.h"

namespace inlay::mem {
namespace {

using test::Dice;

constexpr int kSteps = 7;
constexpr int64_t kTallest = 63;

/// A bit for each byte in use, in each step.
using Grid = std::array<uint64_t, kSteps>;

Grid footprint(const Buffer& buffer, int64_t offset) {
  Grid grid{};
  const auto mark = [&](int64_t lower, int64_t upper, int64_t begin, int64_t end) {
    for (int64_t t = lower; t < upper; ++t)
      grid[t] = ((uint64_t{1} << (end - begin)) - 1) << (offset + begin);
  };
  mark(buffer.lower, buffer.upper, 0, buffer.size);
  for (const Gap& gap : buffer.gaps) mark(gap.lower, gap.upper, gap.window_begin, gap.window_end);
  return grid;
}

/// Adds a buffer to the grid, unless the offset is wrong for it.
bool put(const Buffer& buffer, int64_t offset, Grid& grid) {
  if (offset % buffer.alignment != 0 || offset != buffer.offset.value_or(offset)) return false;
  const Grid own = footprint(buffer, offset);
  for (int t = 0; t < kSteps; ++t) {
    if ((grid[t] & own[t]) != 0) return false;
    grid[t] |= own[t];
  }
  return true;
}

/// Tries every offset for every buffer.
bool fits(std::span<const Buffer> buffers, int64_t capacity, const Grid& grid = {}) {
  if (buffers.empty()) return true;
  for (int64_t offset = 0; offset + buffers.front().size <= capacity; ++offset) {
    Grid next = grid;
    if (put(buffers.front(), offset, next) && fits(buffers.subspan(1), capacity, next)) return true;
  }
  return false;
}

bool is_valid(const std::vector<Buffer>& buffers, const std::vector<int64_t>& offsets, int64_t capacity) {
  Grid grid{};
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (offsets.at(i) < 0 || offsets[i] + buffers[i].size > capacity || !put(buffers[i], offsets[i], grid))
      return false;
  }
  return true;
}

struct Features {
  const char* name;
  bool alignments = false;
  bool pins = false;
  bool gaps = false;
};

void PrintTo(const Features& features, std::ostream* out) { *out << features.name; }

void add_gaps(Buffer& buffer, Dice& dice) {
  for (int64_t time = buffer.lower; time < buffer.upper && !dice.one_in(3);) {
    Gap gap{.lower = dice.between(time, buffer.upper - 1)};
    time = gap.upper = dice.between(gap.lower + 1, std::min(gap.lower + 2, buffer.upper));
    if (!dice.one_in(3)) {
      gap.window_begin = dice.between(0, buffer.size);
      gap.window_end = dice.between(gap.window_begin, buffer.size);
    }
    buffer.gaps.push_back(gap);
  }
}

/// The pinned come first, which is quickest for brute force.
std::vector<Buffer> random_case(const Features& features, Dice& dice) {
  const int64_t common_alignment = features.alignments && dice.one_in(3) ? dice.between(2, 3) : 1;
  std::vector<Buffer> buffers(dice.between(2, 6));
  for (Buffer& buffer : buffers) {
    buffer.lower = dice.between(0, kSteps - 3);
    buffer.upper = dice.between(buffer.lower + (dice.one_in(10) ? 0 : 1), kSteps);
    buffer.size = dice.between(dice.one_in(10) ? 0 : 1, 4);
    buffer.alignment = features.alignments && common_alignment == 1 ? dice.between(1, 4) : common_alignment;
    if (features.pins && dice.one_in(3))
      buffer.offset = buffer.alignment * dice.between(0, 8 / buffer.alignment);
    if (features.gaps) add_gaps(buffer, dice);
    if (dice.one_in(8)) buffer.hint = dice.between(0, 10);
  }
  std::ranges::stable_partition(buffers, [](const Buffer& buffer) { return buffer.offset.has_value(); });
  return buffers;
}

std::string as_csv(const std::vector<Buffer>& buffers) {
  std::ostringstream text;
  write_buffers_csv(text, buffers);
  return text.str();
}

class PackAgainstBruteForce : public testing::TestWithParam<Features> {};

TEST_P(PackAgainstBruteForce, FindsTheLeastHeightAndProvesLessInfeasible) {
  constexpr int64_t kEffort = 1'000'000'000;
  Dice dice(1);
  int above_bound = 0;
  for (int round = 0; round < 250; ++round) {
    const std::vector<Buffer> buffers = random_case(GetParam(), dice);
    SCOPED_TRACE(as_csv(buffers));
    const Placement least = pack(buffers, {.effort = kEffort});
    if (least.status == PackStatus::kInfeasible) {
      ASSERT_FALSE(fits(buffers, kTallest));
      continue;
    }
    ASSERT_EQ(least.status, PackStatus::kOptimal);
    ASSERT_TRUE(is_valid(buffers, least.offsets, least.height));
    const Placement exact = pack(buffers, {.capacity = least.height, .effort = kEffort});
    ASSERT_TRUE(exact.fits());
    ASSERT_TRUE(is_valid(buffers, exact.offsets, least.height));
    if (least.height == 0) continue;
    ASSERT_FALSE(fits(buffers, least.height - 1));
    ASSERT_EQ(pack(buffers, {.capacity = least.height - 1, .effort = kEffort}).status,
              PackStatus::kInfeasible);
    above_bound += least.height > least.lower_bound ? 1 : 0;
  }
  if (GetParam().alignments || GetParam().pins) {
    EXPECT_GT(above_bound, 10) << "too few cases need a proof by search";
  }
}

TEST_P(PackAgainstBruteForce, ValidatorAgreesOnRandomOffsets) {
  Dice dice(2);
  int valid = 0;
  for (int round = 0; round < 1000; ++round) {
    const std::vector<Buffer> buffers = random_case(GetParam(), dice);
    std::vector<int64_t> offsets;
    for (const Buffer& buffer : buffers) {
      const int64_t usual = buffer.offset.value_or(buffer.alignment * dice.between(0, 8));
      offsets.push_back(dice.one_in(20) ? usual - 1 : usual);
    }
    const bool expected = is_valid(buffers, offsets, 24);
    ASSERT_EQ(!validate(buffers, offsets, 24), expected)
        << as_csv(buffers) << testing::PrintToString(offsets);
    valid += expected ? 1 : 0;
  }
  EXPECT_GT(valid, 100);
  EXPECT_LT(valid, 900);
}

INSTANTIATE_TEST_SUITE_P(, PackAgainstBruteForce,
                         testing::Values(Features{"Plain"},
                                         Features{.name = "Alignments", .alignments = true},
                                         Features{.name = "Pins", .pins = true},
                                         Features{.name = "Gaps", .gaps = true},
                                         Features{"Everything", true, true, true}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace inlay::mem
