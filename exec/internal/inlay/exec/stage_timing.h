#pragma once

// When each stage of a tiling loop produces which rows, and which of them it must hold. A "row" is a position
// on the tiled axis, be it an image's line, a token, a head or a channel.
//
// A loop takes turns, and in each turn its stages run in order. Rows are counted as if no tensor had an end,
// from before its first row to past its last, so that the timing is periodic and the same for all sizes. A
// run skips the rows that do not exist, which only ever leaves less to hold.
//
//   turn                 -1     0     1     2
//   3 x 3 convolution    0      1 2   3 4   5 6     two rows a turn, and one ahead of its reader
//   3 x 3 convolution           0 1   2 3   4 5     in turn 1 it reads rows 1 to 4: a halo of two is kept

#include <algorithm>
#include <array>
#include <cstdint>

#include "inlay/core/operator.h"

namespace inlay::exec {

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

/// Whether neighbouring tiles read neighbouring rows through the window: none twice, and none left out.
inline bool has_no_halo(const InputWindow& window) {
  return window.first == 0 && window.last == window.step - 1 && (window.step == 1 || window.divisor == 1);
}

/// [begin, end).
struct Rows {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t count() const { return end - begin; }
  /// The rows among these that a tensor of this extent has.
  Rows within(int64_t extent) const {
    return {std::clamp<int64_t>(begin, 0, extent), std::clamp<int64_t>(std::max(begin, end), 0, extent)};
  }
  /// The rows of an input that these rows of the output need.
  Rows through(const InputWindow& window) const {
    return {first_needed(window, begin), end_needed(window, end)};
  }
};

/// Those rows of the tensor, as a view.
inline DeviceTensorND narrow(const DeviceTensorND& whole, size_t axis, Rows rows) {
  TensorLayout layout = whole.layout();
  layout[axis] = static_cast<size_t>(rows.count());
  return whole.sub(layout, rows.begin * layout.stride[axis] * static_cast<ptrdiff_t>(layout.dtype.size()));
}

/// Where a stage's result lies.
enum class StageResult : uint8_t {
  /// In a line buffer, which holds only the rows that are still needed.
  kLineBuffer,
  kWhole,
  /// It views the stage's first operand, and no kernel runs.
  kView,
  /// It is a whole reduction, into which each tile's result is combined. The stage's rows are then those of
  /// its first tiled operand.
  kCombined,
  /// Only the inner loop that runs the stage holds it, in a line buffer of its own.
  kInInnerLoop,
};

/// A row number that grows from turn to turn, by the same amount in each round of 2^`log_turns` turns.
struct RowCounter {
  static constexpr int kMostLogTurns = 3;

  int log_turns = 0;
  int64_t per_round = 0;
  std::array<int64_t, 1 << kMostLogTurns> in_first_round{};

  int64_t turns() const { return int64_t{1} << log_turns; }
  int64_t after(int64_t turn) const {
    return (turn >> log_turns) * per_round + in_first_round[static_cast<size_t>(turn & (turns() - 1))];
  }
};

struct StageTiming {
  /// The end of the rows that have been produced.
  RowCounter produced;
  /// The first row that will still be read.
  RowCounter needed;
  int64_t tile_rows = 0;

  // The rest is about results in line buffers.
  /// A bit for each turn of a round in which the line buffer is written or read.
  uint8_t busy_turns = 0;
  size_t last_reader = 0;
  /// The most rows that are held during a turn.
  int64_t capacity = 0;
  /// The most rows that are kept from one turn to the next.
  int64_t halo = 0;
  /// If 0, the halo is put aside between turns, and other results use the line buffer's bytes. Otherwise the
  /// halo stays in the line buffer, and slides to its front once in so many turns.
  int64_t slide_period = 0;

  bool is_busy(int64_t turn) const { return ((busy_turns >> (turn & (produced.turns() - 1))) & 1) != 0; }
  /// The row at the line buffer's front in this turn.
  int64_t front(int64_t turn, int64_t extent) const {
    if (slide_period == 0) return std::max<int64_t>(needed.after(turn - 1), 0);
    return capacity >= extent ? 0 : std::max<int64_t>(needed.after((turn & -slide_period) - 1), 0);
  }
};

}  // namespace inlay::exec
