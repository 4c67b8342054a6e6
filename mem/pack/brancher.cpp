#include "brancher.h"

#include <utility>

namespace inlay::mem {
namespace {

constexpr Ordering kOrderings[] = {Ordering::kWidth, Ordering::kArea, Ordering::kLoad, Ordering::kSize};
constexpr double kNoise = 1;
/// The priority that a box gains for each end that touches a wall of the valley, and again for a flush top.
constexpr double kContactBonus = 4;
/// How much of what was learnt about hard sections outlasts a restart.
constexpr double kWeightKept = 0.25;
constexpr int kSectionsAroundFocus = 256;

}  // namespace

Brancher::Brancher(const Problem& problem, Skyline& skyline)
    : problem_(problem),
      skyline_(skyline),
      all_plain_(problem.all_plain()),
      weights_(problem.sections, 1),
      base_priorities_(std::size(kOrderings)),
      candidate_changes_(problem.sections + 1) {
  // Until there are dead ends to learn from, the fullest section counts as the hardest.
  const std::vector<int64_t> loads = problem.loads();
  blame(static_cast<int>(std::ranges::max_element(loads) - loads.begin()));
}

void Brancher::reshuffle(Random& random) {
  const size_t turn = random.below(std::size(kOrderings));
  if (base_priorities_[turn].empty()) base_priorities_[turn] = priorities(problem_, kOrderings[turn]);
  priorities_ = base_priorities_[turn];
  add_noise(priorities_, kNoise, random);
  tight_first_ = random.one_in(2);
  for (double& weight : weights_) weight = 1 + (weight - 1) * kWeightKept;
  steps_ += 5 * std::ssize(priorities_);
}

int Brancher::hardest_in(Span span) const {
  const auto begin = weights_.begin();
  return static_cast<int>(std::max_element(begin + span.first, begin + span.last) - begin);
}

Move Brancher::choose(Span component, int focus) {
  Spot best;
  for (int reach = kSectionsAroundFocus; best.valley.width() == 0; reach *= 2) {
    const Span near{std::max(component.first, focus - reach), std::min(component.last, focus + reach)};
    if (const auto forced = compare_valleys(component, near, best)) return *forced;
  }
  return best_box(component, best);
}

int64_t Brancher::take_steps() { return std::exchange(steps_, 0); }

/// Updates `best` from every valley that meets `near`, unless one of them leaves no choice.
std::optional<Move> Brancher::compare_valleys(Span component, Span near, Spot& best) {
  Span run{near.first, near.first};
  while (run.first > component.first && skyline_.floor(run.first - 1) == skyline_.floor(near.first))
    --run.first;
  for (; run.first < near.last; run.first = run.last) {
    const int64_t level = skyline_.floor(run.first);
    while (run.last < component.last && skyline_.floor(run.last) == level) ++run.last;
    steps_ += run.width() + 3;
    if (run.first > component.first && skyline_.floor(run.first - 1) < level) continue;
    if (run.last < component.last && skyline_.floor(run.last) < level) continue;
    if (auto forced = examine(component, run, best)) return forced;
  }
  return std::nullopt;
}

std::optional<Move> Brancher::examine(Span component, Span valley, Spot& best) {
  const Contents contents = count_candidates(component, valley);
  if (contents.pinned_here) return Place{*contents.pinned_here, true};
  const Span cause{std::max(valley.first - 1, component.first), std::min(valley.last + 1, component.last)};
  // A section that no box is placed on now loses at least this much.
  const int64_t loss = std::min(contents.rim - skyline_.floor(valley.first), contents.smallest_candidate);
  steps_ += 2 * valley.width() + 10;
  int candidates = 0;
  for (int s = valley.first; s < valley.last; ++s) {
    candidates += candidate_changes_[s];
    const bool may_stay_empty = skyline_.slack(s) >= loss;
    if (candidates == 0) {
      if (!may_stay_empty) return DeadEnd{cause, s};
      continue;
    }
    double options = candidates + (may_stay_empty ? 1 : 0);
    if (tight_first_) options = may_stay_empty ? 3 * candidates : candidates == 1 ? 0 : candidates;
    if (options < best.score * weights_[s]) best = {options / weights_[s], s, valley};
  }
  if (contents.smallest_candidate != kUnbounded) return std::nullopt;
  // If a box could drop into the room that would be lost, another branch has a lower placement.
  if (contents.lowest_top <= contents.rim) return DeadEnd{cause, std::nullopt};
  return Raise{valley, contents.rim, cause};
}

/// Also leaves in `candidate_changes_` how the number of candidates changes from section to section.
Brancher::Contents Brancher::count_candidates(Span component, Span valley) {
  const int64_t level = skyline_.floor(valley.first);
  Contents contents{
      .rim = std::min(valley.first > component.first ? skyline_.floor(valley.first - 1) : kUnbounded,
                      valley.last < component.last ? skyline_.floor(valley.last) : kUnbounded)};
  std::fill_n(candidate_changes_.begin() + valley.first, valley.width() + 1, 0);
  skyline_.for_each_unplaced(valley, valley.last, [&](int index) {
    const Box& box = skyline_.box(index);
    const int64_t bottom = box.plain ? level : skyline_.lowest_level(index, level);
    if (!box.plain && skyline_.is_pinned(index)) {
      if (bottom == level) contents.pinned_here = index;
      contents.rim = std::min(contents.rim, bottom);
      return;
    }
    if (box.solid) contents.lowest_top = std::min(contents.lowest_top, bottom + box.size);
    if (skyline_.is_banned(index, level) && (box.solid || bottom == level)) return;
    if (bottom > level) {
      contents.rim = std::min(contents.rim, bottom);
      return;
    }
    contents.smallest_candidate = std::min(contents.smallest_candidate, box.size);
    ++candidate_changes_[box.span.first];
    --candidate_changes_[box.span.last];
  });
  return contents;
}

bool Brancher::is_candidate(int index, int64_t level) {
  return !skyline_.is_banned(index, level) &&
         (skyline_.box(index).plain || skyline_.lowest_level(index, level) == level);
}

Place Brancher::best_box(Span component, const Spot& spot) {
  const Span valley = spot.valley;
  const int64_t level = skyline_.floor(spot.section);
  const auto contacts = [&](bool touches, int wall, int64_t top) {
    if (!touches) return 0;
    return component.contains({wall, wall + 1}) && skyline_.floor(wall) == top ? 2 : 1;
  };
  std::optional<int> spanning;
  int best = 0;
  double best_priority = std::numeric_limits<double>::lowest();
  skyline_.for_each_unplaced({valley.first, spot.section + 1}, valley.last, [&](int index) {
    const Box& box = skyline_.box(index);
    if (box.span.last <= spot.section || !is_candidate(index, level)) return;
    if (box.span == component) spanning = index;
    const int64_t top = level + box.size;
    const double priority = priorities_[box.item] +
                            kContactBonus * (contacts(box.span.first == valley.first, valley.first - 1, top) +
                                             contacts(box.span.last == valley.last, valley.last, top));
    if (priority > best_priority) std::tie(best, best_priority) = std::pair(index, priority);
  });
  // A box that spans all the rest can trade places with whatever lies under it.
  if (spanning && all_plain_ && skyline_.allows_swaps()) return {*spanning, true};
  return {best, false};
}

}  // namespace inlay::mem
