#pragma once

#include <algorithm>
#include <cstdint>

namespace inlay::cpu {

/// [begin, end).
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

constexpr int64_t divide_up(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

/// Whether it lies in [0, extent). A negative index becomes a huge one.
constexpr bool is_index(int64_t index, int64_t extent) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(extent);
}

/// A bit for each of `count` indices from `start` on that lies in [0, extent).
constexpr uint32_t index_bits(int64_t start, int64_t count, int64_t extent) {
  const auto before = [&](int64_t index) { return (1U << std::clamp<int64_t>(index - start, 0, count)) - 1; };
  return before(extent) & ~before(0);
}

/// Part `index` of [0, total) cut into `parts` whose sizes differ by 1 at most. The longer ones come first.
inline Interval even_part(int64_t total, int64_t parts, int64_t index) {
  if (parts == 1) return {0, total};
  const int64_t size = total / parts;
  const int64_t longer = total % parts;
  const int64_t begin = index * size + std::min(index, longer);
  return {begin, begin + size + (index < longer ? 1 : 0)};
}

}  // namespace inlay::cpu
