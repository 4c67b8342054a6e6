#include "candidates.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "copy_masks.h"

namespace inlay::plan {
namespace {

constexpr size_t kLongestRange = 1024;
constexpr size_t kMostEndsForAStart = 48;
/// A graph with more steps than this gets shorter ranges and fewer of them, in proportion.
constexpr size_t kLargeGraph = 4096;
/// A loop that takes this many times as long as its untiled steps is dropped.
constexpr double kWorstSlowdown = 8;
/// `TileSize::least_rows` is tried at up to this many times the loop's smallest tile.
constexpr int64_t kMostTileRatio = 4;
/// A range is not tiled if its peak is below the graph's peak divided by this.
constexpr size_t kNegligiblePeakDivisor = 256;

struct CandidateRange {
  LoopRange range;
  /// The most live bytes during the range, untiled.
  size_t peak = 0;
  double worst_slowdown = kWorstSlowdown;
};

// Finds the ranges that are worth trying as loops. A range starts and ends at a valley, which is a local
// minimum of the live bytes between steps, or where a tensor has to be whole anyway.
class RangeFinder {
 public:
  explicit RangeFinder(const TilingGraph& graph)
      : graph_(graph), longest_(scaled(kLongestRange)), most_ends_(scaled(kMostEndsForAStart)) {
    const std::vector<size_t>& held = graph.live.before;
    is_valley_.resize(held.size());
    for (size_t first = 0, last = 0; first < held.size(); first = ++last) {
      while (last + 1 < held.size() && held[last + 1] == held[first]) ++last;
      if ((first > 0 && held[first - 1] < held[first]) ||
          (last + 1 < held.size() && held[last + 1] < held[first]))
        continue;
      // The steps within a flat valley are views or run in place, so only its two ends are worth trying.
      is_valley_[last] = true;
      is_valley_[first] = true;
    }
  }

  void add_ranges(size_t group, std::vector<CandidateRange>& ranges) const {
    const std::vector<size_t>& steps = graph_.axis_groups[group];
    std::vector<bool> starts;
    std::vector<bool> ends;
    for (size_t i = 0; i < steps.size(); ++i) {
      starts.push_back(i == 0 || has_valley(steps[i - 1] + 1, steps[i]) ||
                       reads_whole_results(steps[i], group));
      ends.push_back(i + 1 == steps.size() || has_valley(steps[i] + 1, steps[i + 1]) ||
                     is_read_whole(steps[i], group));
    }
    for (size_t start = 0; start < steps.size(); ++start) {
      const size_t first = steps[start];
      size_t peak = 0;
      size_t lowest_inside = TilingGraph::kNone;
      size_t count = 0;
      for (size_t last = start, step = first; starts[start] && last < steps.size() && count < most_ends_;
           ++last) {
        const size_t end = steps[last] + 1;
        if (end - first > longest_) break;
        for (; step < end; ++step) {
          peak = std::max(peak, graph_.live.during[step]);
          if (step > first && is_valley_[step] && graph_.live.before[step] != graph_.live.before[step - 1])
            lowest_inside = std::min(lowest_inside, graph_.live.before[step]);
        }
        // If a valley inside the range is as low as its ends, two loops that meet there do better than one.
        const size_t lower_end = std::min(graph_.live.before[first], graph_.live.before[end]);
        if (!ends[last] || last == start || lowest_inside < lower_end) continue;
        if (lowest_inside == lower_end && lowest_inside != graph_.live.before[end]) continue;
        if (std::max(graph_.live.before[first], graph_.live.before[end]) >= peak) continue;
        ranges.push_back({{group, first, end}, peak});
        ++count;
      }
    }
  }

 private:
  size_t scaled(size_t limit) const {
    return std::max<size_t>(limit * kLargeGraph / std::max(graph_.operations.size(), kLargeGraph), 2);
  }

  bool has_valley(size_t first, size_t last) const {
    for (size_t border = first; border <= std::min(last, first + longest_); ++border) {
      if (is_valley_[border]) return true;
    }
    return false;
  }

  bool reads_whole_results(size_t step, size_t group) const {
    return std::ranges::any_of(graph_.reads(step), [&](ValueId id) {
      return graph_.memory.chunk_bytes(id) > 0 && !graph_.reads_by_tile(step, id, group);
    });
  }

  bool is_read_whole(size_t step, size_t group) const {
    const ValueId output = graph_.program.nodes[step].outputs[0];
    return std::ranges::any_of(graph_.tensors[output].readers,
                               [&](size_t reader) { return !graph_.reads_by_tile(reader, output, group); });
  }

  const TilingGraph& graph_;
  size_t longest_;
  size_t most_ends_;
  std::vector<bool> is_valley_;
};

/// 1, 2, 3, 4, 6, 8, 12, ...
int64_t next_tile_units(int64_t units) {
  return units < 4 ? units + 1 : (units % 3 == 0 ? units / 3 * 4 : units / 2 * 3);
}

/// Among the candidates from `first` on, keeps those that no other beats in both bytes and time.
void keep_pareto_front(std::vector<Candidate>& candidates, size_t first) {
  const auto own = candidates.begin() + static_cast<ptrdiff_t>(first);
  std::stable_sort(own, candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.cost.bytes < b.cost.bytes; });
  size_t kept = first;
  for (size_t index = first; index < candidates.size(); ++index) {
    if (kept == first || candidates[index].cost.nanoseconds < candidates[kept - 1].cost.nanoseconds)
      candidates[kept++] = candidates[index];
  }
  candidates.resize(kept);
}

void try_tile_sizes(const TilingGraph& graph, const CandidateRange& untiled, const LoopPartition& partition,
                    std::vector<Candidate>& candidates, int64_t& effort) {
  const LoopCostModel cost_model(graph, untiled.range, partition);
  if (cost_model.least_bytes() >= untiled.peak) return;
  const double slowest =
      untiled.worst_slowdown * untiled_nanoseconds(graph, untiled.range.first, untiled.range.end);
  int64_t least_unit = std::numeric_limits<int64_t>::max();
  int64_t largest_unit = 0;
  int64_t most_units = 0;
  for (const Stage& stage : partition.stages) {
    if (stage.result == Stage::Result::kView) continue;
    least_unit = std::min(least_unit, stage.unit);
    largest_unit = std::max(largest_unit, stage.unit);
    most_units = std::max(most_units, stage.extent / stage.unit);
  }
  const size_t first_new = candidates.size();
  for (int64_t units = 1, fitting = 1; units <= most_units && fitting > 0; units = next_tile_units(units)) {
    fitting = 0;
    // A stage with many rows in a round may produce them as several smaller tiles.
    for (int64_t ratio = 1;; ratio *= 2) {
      const bool is_even = least_unit * ratio * 2 > largest_unit || ratio > kMostTileRatio;
      const TileSize tile_size{units, is_even ? 0 : least_unit * units * ratio};
      const std::optional<Cost> cost = cost_model.estimate(tile_size);
      effort -= std::ssize(partition.stages);
      fitting += !cost || cost->bytes < untiled.peak ? 1 : 0;
      if (cost && cost->bytes < untiled.peak && cost->nanoseconds < slowest)
        candidates.push_back({{untiled.range, tile_size}, *cost});
      if (is_even) break;
    }
  }
  keep_pareto_front(candidates, first_new);
}

}  // namespace

std::vector<Candidate> find_candidates(const TilingGraph& graph, int64_t& effort) {
  std::vector<CandidateRange> ranges;
  const RangeFinder finder(graph);
  for (size_t group = 0; group < graph.axis_groups.size(); ++group) finder.add_ranges(group, ranges);
  const size_t peak = peak_without_masks(graph);
  std::erase_if(ranges,
                [&](const CandidateRange& untiled) { return untiled.peak < peak / kNegligiblePeakDivisor; });
  std::ranges::stable_sort(ranges, [](const CandidateRange& a, const CandidateRange& b) {
    return std::pair(b.peak, a.range.end - a.range.first) < std::pair(a.peak, b.range.end - b.range.first);
  });

  std::vector<Candidate> candidates;
  std::set<LoopRange> tried;
  for (CandidateRange& untiled : ranges) {
    if (effort <= 0) break;
    LoopRange& range = untiled.range;
    LoopPartition partition = partition_range(graph, range);
    effort -= static_cast<int64_t>(range.end - range.first);
    if (partition.inside.size() < 2) continue;
    if (const LoopRange trimmed{range.group, partition.inside.front(), partition.inside.back() + 1};
        trimmed != range) {
      range = trimmed;
      partition = partition_range(graph, range);
    }
    if (tried.insert(range).second) try_tile_sizes(graph, untiled, partition, candidates, effort);
  }
  std::ranges::stable_sort(candidates, {},
                           [](const Candidate& candidate) { return candidate.loop.range.first; });
  return candidates;
}

std::vector<Candidate> find_candidates(const TilingGraph& graph, const LoopRange& range, int64_t& effort) {
  const size_t peak =
      std::ranges::max(std::span(graph.live.during).subspan(range.first, range.end - range.first));
  std::vector<Candidate> candidates;
  try_tile_sizes(graph, {range, peak, HUGE_VAL}, partition_range(graph, range), candidates, effort);
  return candidates;
}

}  // namespace inlay::plan
