#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "buffer_check.h"
#include "inlay/mem/pack.h"

namespace inlay::mem {
namespace {

/// From `time` on, a buffer holds the bytes [begin, end), or gives them up.
struct Event {
  int64_t time;
  bool takes;
  int64_t begin;
  int64_t end;
  size_t buffer;
};

std::optional<std::string> offset_fault(const Buffer& buffer, int64_t offset,
                                        std::optional<int64_t> capacity) {
  if (offset < 0) return "is negative";
  if (offset % buffer.alignment != 0) return fmt::format("is not a multiple of {}", buffer.alignment);
  if (buffer.offset && offset != *buffer.offset) return fmt::format("is not the pinned {}", *buffer.offset);
  const int64_t limit = capacity.value_or(std::numeric_limits<int64_t>::max());
  if (limit < buffer.size || offset > limit - buffer.size) {
    return fmt::format("puts its {} bytes past the capacity {}", buffer.size, limit);
  }
  return std::nullopt;
}

void add_events(const Buffer& buffer, size_t index, int64_t offset, std::vector<Event>& events) {
  const auto hold = [&](int64_t lower, int64_t upper, int64_t begin, int64_t end) {
    if (lower >= upper || begin >= end) return;
    events.push_back({lower, true, offset + begin, offset + end, index});
    events.push_back({upper, false, offset + begin, offset + end, index});
  };
  std::map<int64_t, Gap> gaps;
  for (const Gap& gap : buffer.gaps) {
    if (gap.lower < gap.upper) gaps[gap.lower] = gap;
  }
  int64_t time = buffer.lower;
  for (const auto& [lower, gap] : gaps) {
    hold(time, lower, 0, buffer.size);
    hold(lower, gap.upper, gap.window_begin, gap.window_end);
    time = gap.upper;
  }
  hold(time, buffer.upper, 0, buffer.size);
}

}  // namespace

std::optional<std::string> validate(std::span<const Buffer> buffers, std::span<const int64_t> offsets,
                                    std::optional<int64_t> capacity) {
  check_buffers(buffers);
  if (offsets.size() != buffers.size()) {
    return fmt::format("there are {} offsets for {} buffers", offsets.size(), buffers.size());
  }
  std::vector<Event> events;
  events.reserve(2 * buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (const auto fault = offset_fault(buffers[i], offsets[i], capacity)) {
      return fmt::format("the offset {} of buffer {} {}", offsets[i], buffer_name(buffers, i), *fault);
    }
    add_events(buffers[i], i, offsets[i], events);
  }
  std::ranges::sort(events, {}, [](const Event& e) { return std::tuple(e.time, e.takes, e.buffer); });

  // The ranges held are disjoint, so a new one can only collide with the first that ends after its start.
  std::map<int64_t, const Event*> held_by_end;
  for (const Event& event : events) {
    if (!event.takes) {
      held_by_end.erase(event.end);
      continue;
    }
    const auto next = held_by_end.upper_bound(event.begin);
    if (next != held_by_end.end() && next->second->begin < event.end) {
      return fmt::format("buffers {} and {} both hold byte {} at time step {}",
                         buffer_name(buffers, next->second->buffer), buffer_name(buffers, event.buffer),
                         std::max(event.begin, next->second->begin), event.time);
    }
    held_by_end.emplace_hint(next, event.end, &event);
  }
  return std::nullopt;
}

}  // namespace inlay::mem
