#include "candidates.h"

#include <algorithm>
#include <set>

namespace inlay::plan {
namespace {

constexpr size_t kLongestStretch = 1024;
constexpr size_t kMostEndsForAStart = 48;
/// A graph with more steps than this gets shorter stretches and fewer of them, in proportion.
constexpr size_t kLargeGraph = 4096;
/// A loop that takes this many times as long as its steps is of no use.
constexpr double kWorstSlowdown = 8;
/// The largest ratio that is tried between the pieces of stages that take several turns and the least pieces.
constexpr int64_t kMostStepRatio = 4;
/// Steps that hold less than the peak over this are left alone.
constexpr size_t kDeepestCut = 256;

struct Prospect {
  Stretch stretch;
  size_t peak = 0;
};

// Where a stretch may start or end: where fewer bytes are held than around it, or where the track is broken.
class Borders {
 public:
  explicit Borders(const Sketch& sketch)
      : sketch_(sketch), longest_(scaled(kLongestStretch)), most_ends_(scaled(kMostEndsForAStart)) {
    const std::vector<size_t>& held = sketch.held_before;
    is_valley_.resize(held.size());
    for (size_t first = 0, last = 0; first < held.size(); first = ++last) {
      while (last + 1 < held.size() && held[last + 1] == held[first]) ++last;
      if ((first > 0 && held[first - 1] < held[first]) ||
          (last + 1 < held.size() && held[last + 1] < held[first]))
        continue;
      // The steps on a level floor are in place or views, so its two ends will do.
      is_valley_[last] = true;
      is_valley_[first] = true;
    }
  }

  void add_prospects(size_t track, std::vector<Prospect>& prospects) const {
    const std::vector<size_t>& steps = sketch_.tracks[track];
    std::vector<bool> starts;
    std::vector<bool> ends;
    for (size_t i = 0; i < steps.size(); ++i) {
      starts.push_back(i == 0 || has_valley(steps[i - 1] + 1, steps[i]) ||
                       reads_whole_results(steps[i], track));
      ends.push_back(i + 1 == steps.size() || has_valley(steps[i] + 1, steps[i + 1]) ||
                     is_read_whole(steps[i], track));
    }
    for (size_t start = 0; start < steps.size(); ++start) {
      const size_t first = steps[start];
      size_t peak = 0;
      size_t lowest_inside = Sketch::kNone;
      size_t count = 0;
      for (size_t last = start, step = first; starts[start] && last < steps.size() && count < most_ends_;
           ++last) {
        const size_t end = steps[last] + 1;
        if (end - first > longest_) break;
        for (; step < end; ++step) {
          peak = std::max(peak, sketch_.held_during[step]);
          if (step > first && is_valley_[step] && sketch_.held_before[step] != sketch_.held_before[step - 1])
            lowest_inside = std::min(lowest_inside, sketch_.held_before[step]);
        }
        // Two loops that meet where no more is held than at their other ends do better than one.
        const size_t lower_end = std::min(sketch_.held_before[first], sketch_.held_before[end]);
        if (!ends[last] || last == start || lowest_inside < lower_end) continue;
        if (lowest_inside == lower_end && lowest_inside != sketch_.held_before[end]) continue;
        if (std::max(sketch_.held_before[first], sketch_.held_before[end]) >= peak) continue;
        prospects.push_back({{track, first, end}, peak});
        ++count;
      }
    }
  }

 private:
  size_t scaled(size_t limit) const {
    return std::max<size_t>(limit * kLargeGraph / std::max(sketch_.steps.size(), kLargeGraph), 2);
  }

  bool has_valley(size_t first, size_t last) const {
    for (size_t border = first; border <= std::min(last, first + longest_); ++border) {
      if (is_valley_[border]) return true;
    }
    return false;
  }

  bool reads_whole_results(size_t step, size_t track) const {
    return std::ranges::any_of(sketch_.steps[step].reads, [&](ValueId id) {
      return sketch_.tensors[sketch_.tensors[id].root].arena_bytes > 0 && !sketch_.streams(step, id, track);
    });
  }

  bool is_read_whole(size_t step, size_t track) const {
    const ValueId output = sketch_.program.nodes[step].outputs[0];
    return std::ranges::any_of(sketch_.tensors[output].readers,
                               [&](size_t reader) { return !sketch_.streams(reader, output, track); });
  }

  const Sketch& sketch_;
  size_t longest_;
  size_t most_ends_;
  std::vector<bool> is_valley_;
};

/// 1, 2, 3, 4, 6, 8, 12, ...
int64_t next_on_ladder(int64_t units) {
  return units < 4 ? units + 1 : (units % 3 == 0 ? units / 3 * 4 : units / 2 * 3);
}

void keep_the_best(std::vector<Candidate>& candidates, size_t first) {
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

void try_paces(const Sketch& sketch, const Prospect& prospect, const Outline& outline,
               std::vector<Candidate>& candidates, int64_t& effort) {
  const LoopEstimator estimator(sketch, prospect.stretch, outline);
  if (estimator.least_bytes() >= prospect.peak) return;
  const double slowest =
      kWorstSlowdown * plain_nanoseconds(sketch, prospect.stretch.first, prospect.stretch.end);
  int64_t least_unit = std::numeric_limits<int64_t>::max();
  int64_t largest_unit = 0;
  int64_t most_units = 0;
  for (const Stage& stage : outline.stages) {
    if (stage.result == Stage::Result::kView) continue;
    least_unit = std::min(least_unit, stage.unit);
    largest_unit = std::max(largest_unit, stage.unit);
    most_units = std::max(most_units, stage.extent / stage.unit);
  }
  const size_t first_new = candidates.size();
  for (int64_t units = 1, fitting = 1; units <= most_units && fitting > 0; units = next_on_ladder(units)) {
    fitting = 0;
    // Stages with more rows in a round may take smaller steps than the others.
    for (int64_t ratio = 1;; ratio *= 2) {
      const bool is_even = least_unit * ratio * 2 > largest_unit || ratio > kMostStepRatio;
      const Stride stride{units, is_even ? 0 : least_unit * units * ratio};
      const std::optional<Cost> cost = estimator.estimate(stride);
      effort -= std::ssize(outline.stages);
      fitting += !cost || cost->bytes < prospect.peak ? 1 : 0;
      if (cost && cost->bytes < prospect.peak && cost->nanoseconds < slowest)
        candidates.push_back({{prospect.stretch, stride}, *cost});
      if (is_even) break;
    }
  }
  keep_the_best(candidates, first_new);
}

}  // namespace

std::vector<Candidate> find_candidates(const Sketch& sketch, int64_t& effort) {
  std::vector<Prospect> prospects;
  const Borders borders(sketch);
  for (size_t track = 0; track < sketch.tracks.size(); ++track) borders.add_prospects(track, prospects);
  const size_t peak = std::ranges::max(sketch.held_during);
  std::erase_if(prospects, [&](const Prospect& prospect) { return prospect.peak < peak / kDeepestCut; });
  std::ranges::stable_sort(prospects, [](const Prospect& a, const Prospect& b) {
    return std::pair(b.peak, a.stretch.end - a.stretch.first) <
           std::pair(a.peak, b.stretch.end - b.stretch.first);
  });

  std::vector<Candidate> candidates;
  std::set<Stretch> tried;
  for (Prospect& prospect : prospects) {
    if (effort <= 0) break;
    Stretch& stretch = prospect.stretch;
    Outline outline = make_outline(sketch, stretch);
    effort -= static_cast<int64_t>(stretch.end - stretch.first);
    if (outline.inside.size() < 2) continue;
    if (const Stretch trimmed{stretch.track, outline.inside.front(), outline.inside.back() + 1};
        trimmed != stretch) {
      stretch = trimmed;
      outline = make_outline(sketch, stretch);
    }
    if (tried.insert(stretch).second) try_paces(sketch, prospect, outline, candidates, effort);
  }
  std::ranges::stable_sort(candidates, {},
                           [](const Candidate& candidate) { return candidate.loop.stretch.first; });
  return candidates;
}

}  // namespace inlay::plan
