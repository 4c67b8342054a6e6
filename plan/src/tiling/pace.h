#pragma once

// When each stage of a loop makes which rows, and which of them must be held. A "row" is a position on the
// axis that is cut, be it an image's line, a token, a head or a channel.
//
// A loop takes turns, and in each its stages run in order. Rows are counted as if no tensor had an end, from
// before its first row to past its last, so that the pace is periodic and the same for all sizes. A run skips
// the rows that do not exist, which only ever leaves less to hold.
//
//   turn                 -1     0     1     2
//   3 x 3 convolution    0      1 2   3 4   5 6     two rows a turn, and one ahead of its reader
//   3 x 3 convolution           0 1   2 3   4 5     in turn 1 it reads rows 1 to 4: two are carried over

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "inlay/core/operator.h"

namespace inlay::plan {

/// Rounds towards minus infinity. The divisor is positive.
inline int64_t divide_down(int64_t value, int64_t divisor) {
  return divisor == 1 ? value : (value >= 0 ? value : value - divisor + 1) / divisor;
}

/// The first row of the input that this row of the output needs.
inline int64_t first_needed(const InputWindow& window, int64_t row) {
  return divide_down(row * window.step + window.first, window.divisor);
}
/// The end of the input's rows that the output's rows below `end` need.
inline int64_t end_needed(const InputWindow& window, int64_t end) {
  return divide_down((end - 1) * window.step + window.last, window.divisor) + 1;
}

/// [begin, end).
struct Rows {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t count() const { return end - begin; }
  /// Those that exist.
  Rows within(int64_t extent) const {
    return {std::clamp<int64_t>(begin, 0, extent), std::clamp<int64_t>(std::max(begin, end), 0, extent)};
  }
  /// Those that they need of an input.
  Rows through(const InputWindow& window) const {
    return {first_needed(window, begin), end_needed(window, end)};
  }
};

/// An operator in a loop, in numbers. Sizes are upper bounds.
struct Stage {
  struct Operand {
    /// The stage that makes it. Without one it is whole before the loop starts.
    std::optional<size_t> maker;
    std::optional<InputWindow> window;
    size_t value = 0;
    /// Whether the kernel may write its piece over this operand's.
    bool may_be_overwritten = false;
  };

  enum class Result : uint8_t {
    /// Only some rows are held.
    kRolling,
    kWhole,
    /// It views its first operand, and no kernel runs.
    kView,
    /// It is whole, and each piece is combined into all of it. The stage's rows are its first window's.
    kCombined,
  };

  Result result = Result::kRolling;
  std::vector<Operand> operands;
  int64_t extent = 0;
  int64_t row_bytes = 0;
  /// Its rows for the least step that all stages can take together.
  int64_t unit = 1;
  /// Pieces start at multiples of it.
  int64_t alignment = 1;
  /// Estimates of the scratch that grows with the piece, and of that which does not.
  int64_t scratch_row_bytes = 0;
  int64_t scratch_bytes = 0;
  /// Of a combined result that each piece rounds, as a sum but not a maximum.
  int64_t rounded_bytes = 0;
};

/// How large a loop's pieces are.
struct Stride {
  /// Each round moves every stage on by so many of its units.
  int64_t units = 1;
  /// A stage with at least twice so many rows in a round makes them in several turns. 0 for never.
  int64_t least_rows = 0;
};

/// A row number that grows from turn to turn, by the same amount in each round of 2^`log_turns` turns.
struct Progress {
  static constexpr int kMostLogTurns = 3;

  int log_turns = 0;
  int64_t per_round = 0;
  std::array<int64_t, 1 << kMostLogTurns> in_first_round{};

  int64_t turns() const { return int64_t{1} << log_turns; }
  int64_t after(int64_t turn) const {
    return (turn >> log_turns) * per_round + in_first_round[static_cast<size_t>(turn & (turns() - 1))];
  }
};

struct Pace {
  /// The end of the rows that have been made.
  Progress made;
  /// The first row that will still be read.
  Progress needed;
  /// The rows of a piece.
  int64_t rows = 0;

  // The rest is about rolling results.

  /// By turn of a round, whether it is written or read.
  uint8_t busy_turns = 0;
  size_t last_reader = 0;
  /// The most rows that are held in a turn, and between two turns.
  int64_t capacity = 0;
  int64_t carry = 0;
  /// If 0, the carried rows are put aside between turns, and other results use the buffer. Otherwise they
  /// stay in it, and slide to its front once in so many turns.
  int64_t slide_period = 0;

  bool is_busy(int64_t turn) const { return ((busy_turns >> (turn & (made.turns() - 1))) & 1) != 0; }
  /// The row at the buffer's front in this turn.
  int64_t front(int64_t turn, int64_t extent) const;
};

/// Whether a result is rounded so often that the errors would add up, unless they are kept for the next
/// piece.
inline bool keeps_remainders(const Stage& stage, const Pace& pace) {
  constexpr int64_t kMostRoundings = 256;
  return stage.rounded_bytes > 0 && stage.extent / pace.rows > kMostRoundings;
}

/// By stage.
std::vector<Pace> set_pace(std::span<const Stage> stages, const Stride& stride);

/// The whole result of a stage, at the address and with the layout of a value that the loop reads.
struct Overwrite {
  size_t writer = 0;
  size_t value = 0;
  /// The one that the result is cut on.
  size_t axis = 0;
};

/// Whether no row is written before the last read of what was there.
bool is_safe(const Overwrite& overwrite, std::span<const Stage> stages, std::span<const Pace> paces);

}  // namespace inlay::plan
