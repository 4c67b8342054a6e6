#include "bounds.h"

#include <fmt/format.h>

#include "buffer_check.h"
#include "problem.h"

namespace inlay::mem {
namespace {

struct Peak {
  int64_t time = 0;
  int64_t bytes = 0;
};

/// The first step with the most live bytes.
Peak find_peak(std::span<const Buffer> buffers) {
  std::vector<std::pair<int64_t, int64_t>> changes;
  changes.reserve(2 * buffers.size());
  for (const Buffer& buffer : buffers) {
    for (const Stretch& stretch : stretches_of(buffer)) {
      changes.emplace_back(stretch.lower, stretch.high - stretch.low);
      changes.emplace_back(stretch.upper, stretch.low - stretch.high);
    }
  }
  std::ranges::sort(changes);
  Peak peak;
  int64_t live = 0;
  for (const auto& [time, change] : changes) {
    live += change;
    if (live > peak.bytes) peak = {time, live};
  }
  return peak;
}

int64_t least_end(const Buffer& buffer) { return buffer.offset.value_or(0) + buffer.size; }

/// Names the largest of the buffers, and counts the others.
std::string list_live_buffers(std::span<const Buffer> buffers, int64_t time) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::pair<int64_t, size_t>> live;
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (const Stretch& stretch : stretches_of(buffers[i])) {
      if (stretch.lower <= time && time < stretch.upper) live.emplace_back(stretch.low - stretch.high, i);
    }
  }
  std::ranges::sort(live);
  std::string list;
  for (size_t i = 0; i < std::min(live.size(), kMostNamed); ++i) {
    list +=
        fmt::format("{}{} ({})", i == 0 ? "" : ", ", buffer_name(buffers, live[i].second), -live[i].first);
  }
  if (live.size() > kMostNamed) list += fmt::format(" and {} more", live.size() - kMostNamed);
  return list;
}

}  // namespace

int64_t lower_bound(std::span<const Buffer> buffers) {
  check_buffers(buffers);
  int64_t bound = find_peak(buffers).bytes;
  for (const Buffer& buffer : buffers) bound = std::max(bound, least_end(buffer));
  return bound;
}

std::optional<std::string> explain_pin_collision(std::span<const Buffer> buffers) {
  std::vector<Buffer> pinned;
  std::vector<int64_t> pins;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (!buffers[i].offset) continue;
    pinned.push_back(buffers[i]);
    if (pinned.back().id.empty()) pinned.back().id = fmt::format("#{}", i);
    pins.push_back(*buffers[i].offset);
  }
  const auto fault = validate(pinned, pins);
  return fault ? "the pinned " + *fault : fault;
}

std::string explain_overflow(std::span<const Buffer> buffers, int64_t capacity) {
  const Peak peak = find_peak(buffers);
  if (peak.bytes > capacity) {
    return fmt::format("at time step {} the live buffers need {} bytes, {} more than the capacity {}: {}",
                       peak.time, peak.bytes, peak.bytes - capacity, capacity,
                       list_live_buffers(buffers, peak.time));
  }
  const auto tallest = std::ranges::max_element(buffers, {}, least_end);
  return fmt::format("buffer {} has {} bytes{}, so it ends past the capacity {}",
                     buffer_name(buffers, tallest - buffers.begin()), tallest->size,
                     tallest->offset ? fmt::format(" and is pinned at {}", *tallest->offset) : "", capacity);
}

}  // namespace inlay::mem
