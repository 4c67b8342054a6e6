#pragma once

#include <variant>

#include "priorities.h"
#include "skyline.h"

namespace inlay::mem {

/// A box to put on the floor. Unless that is forced, the alternative is to ban it there.
struct Place {
  int box;
  bool forced;
};

/// A valley that nothing can be placed in.
struct Raise {
  Span valley;
  int64_t level;
  Span cause;  ///< The valley and its walls.
};

using Move = std::variant<Place, Raise, DeadEnd>;

/// Chooses the search's next move. It fills the section with the fewest options first, and learns from dead
/// ends which sections are hard.
class Brancher {
 public:
  Brancher(const Problem& problem, Skyline& skyline);

  /// Draws new preferences for the next descent.
  void reshuffle(Random& random);
  void blame(int section) { ++weights_[section]; }
  /// The section of a span that dead ends are most often blamed on.
  int hardest_in(Span span) const;
  double weight(int section) const { return weights_[section]; }

  /// `component` is a maximal run of sections that unplaced boxes join. If it is wide, only the valleys
  /// around the section `focus` are compared.
  Move choose(Span component, int focus);

  /// The steps taken since the last call.
  int64_t take_steps();

 private:
  /// A section of a valley; the lower the score, the sooner it is filled.
  struct Spot {
    double score = std::numeric_limits<double>::infinity();
    int section = 0;
    Span valley;
  };

  /// What lies within a valley.
  struct Contents {
    int64_t rim;                              // The next level up where a box could start.
    int64_t smallest_candidate = kUnbounded;  // Of the boxes that can be placed now.
    int64_t lowest_top = kUnbounded;          // Of the boxes that could be dropped into it.
    std::optional<int> pinned_here;
  };

  std::optional<Move> compare_valleys(Span component, Span near, Spot& best);
  std::optional<Move> examine(Span component, Span valley, Spot& best);
  Contents count_candidates(Span component, Span valley);
  bool is_candidate(int index, int64_t level);
  Place best_box(Span component, const Spot& spot);

  const Problem& problem_;
  Skyline& skyline_;
  const bool all_plain_;
  std::vector<double> weights_;
  std::vector<std::vector<double>> base_priorities_;  // For each ordering, once it has been used.
  std::vector<double> priorities_;
  bool tight_first_ = false;
  std::vector<int> candidate_changes_;
  int64_t steps_ = 0;
};

}  // namespace inlay::mem
