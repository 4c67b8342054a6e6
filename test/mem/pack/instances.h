#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "inlay/mem/pack.h"

namespace inlay::test {

/// Whole numbers that are the same with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine_() % (most - least + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }

 private:
  std::mt19937 engine_;
};

/// Buffers cut from a full rectangle of `steps` by `height`, which is therefore their least height. Each has
/// as its hint the place that it was cut from. Greedy methods seldom put them together again.
inline std::vector<mem::Buffer> jigsaw(int steps, int64_t height, unsigned seed) {
  Dice dice(seed);
  std::vector<int64_t> floor(steps);
  std::vector<mem::Buffer> buffers;
  for (auto first = floor.begin(); *first < height; first = std::ranges::min_element(floor)) {
    const int64_t level = *first;
    const int64_t room = std::find_if(first, floor.end(), [&](int64_t h) { return h != level; }) - first;
    const int64_t width = std::min(room, dice.between(1, 12));
    int64_t size = std::min(height - level, dice.between(height / 20 + 1, height / 4));
    if (first != floor.begin() && !dice.one_in(3)) size = first[-1] - level;
    const int64_t lower = first - floor.begin();
    buffers.push_back({.id = std::to_string(buffers.size()),
                       .lower = lower,
                       .upper = lower + width,
                       .size = size,
                       .hint = level});
    std::fill_n(first, width, level + size);
  }
  return buffers;
}

inline std::vector<mem::Buffer> without_hints(std::vector<mem::Buffer> buffers) {
  for (mem::Buffer& buffer : buffers) buffer.hint.reset();
  return buffers;
}

/// Far too hard to reach or rule out its lower bound, kHardBound, within a test.
constexpr int64_t kHardBound = 100'003;
inline std::vector<mem::Buffer> hard_buffers() {
  std::vector<mem::Buffer> buffers = without_hints(jigsaw(60, kHardBound / 2, 1));
  // Two jigsaws side by side in each step hide which piece belongs to which.
  for (unsigned seed : {2, 3}) {
    const int64_t height = seed == 2 ? kHardBound / 4 : kHardBound - kHardBound / 2 - kHardBound / 4;
    for (const mem::Buffer& buffer : without_hints(jigsaw(60, height, seed))) buffers.push_back(buffer);
  }
  return buffers;
}

}  // namespace inlay::test
