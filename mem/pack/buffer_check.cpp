#include "buffer_check.h"

#include <algorithm>

#include "inlay/core/fail.h"

namespace inlay::mem {
namespace {

std::optional<std::string> gap_fault(const Buffer& buffer) {
  std::vector<Gap> gaps = buffer.gaps;
  std::ranges::sort(gaps, {}, &Gap::lower);
  int64_t previous_end = buffer.lower;
  for (const Gap& gap : gaps) {
    const auto fault = [&](std::string_view what) {
      return fmt::format("the gap [{}, {}) {}", gap.lower, gap.upper, what);
    };
    if (gap.upper < gap.lower) return fault("is reversed");
    if (gap.lower < buffer.lower || gap.upper > buffer.upper) {
      return fault(fmt::format("lies outside the lifetime [{}, {})", buffer.lower, buffer.upper));
    }
    if (gap.window_begin < 0 || gap.window_end < gap.window_begin || gap.window_end > buffer.size) {
      return fault(fmt::format("keeps the bytes [{}, {}), which are not a range within the size {}",
                               gap.window_begin, gap.window_end, buffer.size));
    }
    if (gap.lower == gap.upper) continue;
    if (gap.lower < previous_end) return fault("overlaps another gap");
    previous_end = gap.upper;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> BufferCheck::fault(const Buffer& buffer) {
  if (buffer.upper < buffer.lower) {
    return fmt::format("the lifetime is reversed: lower is {} and upper is {}", buffer.lower, buffer.upper);
  }
  if (buffer.size < 0) return fmt::format("the size {} is negative", buffer.size);
  if (buffer.alignment < 1)
    return fmt::format("the alignment is {}; it must be at least 1", buffer.alignment);
  const int64_t pin = buffer.offset.value_or(0);
  if (pin < 0) return fmt::format("the offset {} is negative", pin);
  if (pin % buffer.alignment != 0) {
    return fmt::format("the offset {} is not a multiple of the alignment {}", pin, buffer.alignment);
  }
  highest_pin_ = std::max(highest_pin_, pin);
  int64_t top = 0;
  if (__builtin_add_overflow(stacked_, buffer.size, &stacked_) ||
      __builtin_add_overflow(stacked_, buffer.alignment - 1, &stacked_) ||
      __builtin_add_overflow(stacked_, highest_pin_, &top) || top == std::numeric_limits<int64_t>::max()) {
    return "overflow: the sum of the sizes so far, with their alignments and offsets, does not fit in 63 "
           "bits";
  }
  return gap_fault(buffer);
}

void check_buffers(std::span<const Buffer> buffers) {
  BufferCheck check;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (const auto fault = check.fault(buffers[i])) fail("buffer {}: {}", buffer_name(buffers, i), *fault);
  }
}

std::string buffer_name(std::span<const Buffer> buffers, size_t index) {
  const std::string& id = buffers[index].id;
  return id.empty() ? fmt::format("#{}", index) : fmt::format("'{}'", id);
}

}  // namespace inlay::mem
