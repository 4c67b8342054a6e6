#include "timing.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace inlay::plan {
namespace {

using Result = Stage::Result;

constexpr int64_t kNoRow = std::numeric_limits<int64_t>::min();
constexpr int64_t kEveryRow = std::numeric_limits<int64_t>::max();
// Putting a halo aside copies it twice in each turn. A halo that is over this many times the new rows stays
// in its line buffer instead.
constexpr int64_t kMostHaloPerNewRow = 2;
// A line buffer with a long halo gets spare rows, until no row has to slide more often than this.
constexpr int64_t kMostSlidesOfARow = 8;

/// The end of the output's rows that the input's rows below `end` are enough for.
int64_t end_possible(const InputWindow& window, int64_t end) {
  return divide_down(end * window.divisor - 1 - window.last, window.step) + 1;
}

int log_tiles_in_round(const Stage& stage, const TileSize& tile_size) {
  if (tile_size.least_rows == 0 || stage.result == Result::kView) return 0;
  const int64_t rows = stage.unit * tile_size.units;
  const int halvings = std::countr_zero(static_cast<uint64_t>(rows / stage.alignment));
  int log = 0;
  while (log < std::min(halvings, exec::RowCounter::kMostLogTurns) &&
         rows >> (log + 1) >= tile_size.least_rows)
    ++log;
  return log;
}

class StageTimer {
 public:
  StageTimer(std::span<const Stage> stages, const TileSize& tile_size)
      : stages_(stages), timings_(stages.size()) {
    int log_turns = 0;
    for (const Stage& stage : stages) log_turns = std::max(log_turns, log_tiles_in_round(stage, tile_size));
    turns_ = size_t{1} << log_turns;
    for (size_t index = 0; index < stages.size(); ++index) {
      StageTiming& timing = timings_[index];
      timing.produced.log_turns = timing.needed.log_turns = log_turns;
      timing.produced.per_round = timing.needed.per_round = stages[index].unit * tile_size.units;
      timing.tile_rows = timing.produced.per_round >> log_tiles_in_round(stages[index], tile_size);
      std::fill_n(timing.produced.in_first_round.begin(), turns_, kNoRow);
      std::fill_n(timing.needed.in_first_round.begin(), turns_, kEveryRow);
      timing.last_reader = index;
    }
  }

  std::vector<StageTiming> run() && {
    for (size_t index = stages_.size(); index-- > 0;) run_as_late_as_possible(index);
    for (size_t index = 0; index < stages_.size(); ++index) {
      if (stages_[index].result == Result::kView || gains_by_running_early(index))
        run_as_early_as_possible(index);
    }
    for (size_t index = stages_.size(); index-- > 0;) {
      note_reads(index);
      if (stages_[index].result == Result::kLineBuffer)
        size_line_buffer(timings_[index], stages_[index].extent);
    }
    return std::move(timings_);
  }

 private:
  // The rows that a stage has produced by this turn of the first round, not counting its lead. The lead is
  // the constant number of rows by which the stage runs ahead, so that its readers find their halos.
  int64_t steady(const StageTiming& timing, size_t turn) const {
    if (turn + 1 == turns_) return timing.produced.per_round;
    return (timing.produced.per_round * static_cast<int64_t>(turn + 1) >> timing.produced.log_turns) /
           timing.tile_rows * timing.tile_rows;
  }

  void set_lead(StageTiming& timing, int64_t lead) const {
    for (size_t turn = 0; turn < turns_; ++turn)
      timing.produced.in_first_round[turn] = steady(timing, turn) + lead;
  }

  // Gives the stage the least lead that serves its readers, whose demands have been collected in `produced`.
  // Then passes the stage's own demands on to its producers.
  void run_as_late_as_possible(size_t index) {
    const Stage& stage = stages_[index];
    StageTiming& timing = timings_[index];
    if (stage.result != Result::kView) {
      int64_t lead = 0;
      for (size_t turn = 0; turn < turns_ && timing.produced.in_first_round[0] != kNoRow; ++turn) {
        const int64_t wanted = timing.produced.in_first_round[turn] - steady(timing, turn);
        lead = turn == 0 ? wanted : std::max(lead, wanted);
      }
      set_lead(timing, -divide_down(-lead, stage.alignment) * stage.alignment);
    }
    for (const Stage::Operand& operand : stage.operands) {
      for (size_t turn = 0; operand.producer && turn < turns_; ++turn) {
        int64_t& asked = timings_[*operand.producer].produced.in_first_round[turn];
        asked = std::max(asked, exec::end_needed(*operand.window, timing.produced.in_first_round[turn]));
      }
    }
  }

  // Rows that wait for a slower branch should wait in the smaller form: as the stage's input or its result.
  bool gains_by_running_early(size_t index) const {
    const Stage& stage = stages_[index];
    int64_t read_bytes = 0;
    for (const Stage::Operand& operand : stage.operands) {
      if (operand.producer)
        read_bytes += stages_[*operand.producer].unit * stages_[*operand.producer].row_bytes;
    }
    return read_bytes > 0 &&
           (stage.result != Result::kLineBuffer || stage.unit * stage.row_bytes < read_bytes);
  }

  void run_as_early_as_possible(size_t index) {
    const Stage& stage = stages_[index];
    StageTiming& timing = timings_[index];
    int64_t lead = kEveryRow;
    for (size_t turn = 0; turn < turns_; ++turn) {
      int64_t& possible = timing.produced.in_first_round[turn] = kEveryRow;
      for (const Stage::Operand& operand : stage.operands) {
        if (!operand.producer) continue;
        possible = std::min(
            possible,
            end_possible(*operand.window, timings_[*operand.producer].produced.in_first_round[turn]));
      }
      lead = std::min(lead, possible - steady(timing, turn));
    }
    if (stage.result != Result::kView) set_lead(timing, divide_down(lead, stage.alignment) * stage.alignment);
  }

  // Records, in the timings of a stage's producers, which rows the stage reads and in which turns. A view
  // passes on the reads of its own readers.
  void note_reads(size_t index) {
    const bool is_view = stages_[index].result == Result::kView;
    StageTiming& timing = timings_[index];
    uint8_t working_turns = 0;
    for (size_t turn = 0; !is_view && turn < turns_; ++turn) {
      const int64_t made = timing.produced.in_first_round[turn];
      if (made > timing.produced.after(static_cast<int64_t>(turn) - 1)) working_turns |= 1U << turn;
      timing.needed.in_first_round[turn] = std::min(timing.needed.in_first_round[turn], made);
    }
    timing.busy_turns |= working_turns;
    for (const Stage::Operand& operand : stages_[index].operands) {
      if (!operand.producer) continue;
      StageTiming& producer = timings_[*operand.producer];
      producer.busy_turns |= is_view ? timing.busy_turns : working_turns;
      producer.last_reader = std::max(producer.last_reader, is_view ? timing.last_reader : index);
      for (size_t turn = 0; turn < turns_; ++turn) {
        const int64_t next = (is_view ? timing.needed : timing.produced).in_first_round[turn];
        int64_t& needed = producer.needed.in_first_round[turn];
        needed = std::min(needed, exec::first_needed(*operand.window, next));
      }
    }
  }

  int64_t capacity_for(const StageTiming& timing, int64_t period) const {
    int64_t capacity = 0;
    for (int64_t turn = 0; turn < static_cast<int64_t>(turns_); turn += period)
      capacity = std::max(capacity, timing.produced.after(turn + period - 1) - timing.needed.after(turn - 1));
    return capacity;
  }

  void size_line_buffer(StageTiming& timing, int64_t extent) const {
    for (size_t turn = 0; turn < turns_; ++turn)
      timing.halo =
          std::max(timing.halo, timing.produced.in_first_round[turn] - timing.needed.in_first_round[turn]);
    timing.capacity = capacity_for(timing, 1);
    if (timing.halo > kMostHaloPerNewRow * (timing.capacity - timing.halo) || timing.halo >= extent) {
      timing.slide_period = 1;
      while ((timing.produced.per_round * timing.slide_period >> timing.produced.log_turns) *
                 kMostSlidesOfARow <
             timing.halo)
        timing.slide_period *= 2;
      timing.capacity = capacity_for(timing, timing.slide_period);
    }
    timing.capacity = std::min(timing.capacity, extent);
  }

  std::span<const Stage> stages_;
  std::vector<StageTiming> timings_;
  size_t turns_ = 1;
};

}  // namespace

std::vector<StageTiming> time_stages(std::span<const Stage> stages, const TileSize& tile_size) {
  return StageTimer(stages, tile_size).run();
}

bool is_safe(const Overwrite& overwrite, std::span<const Stage> stages,
             std::span<const StageTiming> timings) {
  const auto [writer, value, axis] = overwrite;
  const exec::RowCounter& written = timings[writer].produced;
  for (size_t reader = 0; reader < stages.size(); ++reader) {
    const exec::RowCounter& made = timings[reader].produced;
    int own_reads = 0;
    for (const Stage::Operand& operand : stages[reader].operands) {
      if (operand.value != value) continue;
      const std::optional<InputWindow>& window = operand.window;
      if (!window || window->axis != axis ||
          made.per_round * window->step != written.per_round * window->divisor)
        return false;
      if (reader == writer) {
        if (!operand.may_be_overwritten || window->first != 0 || window->last != 0 || ++own_reads > 1)
          return false;
        continue;
      }
      for (int64_t turn = 0; turn < written.turns(); ++turn) {
        if (exec::first_needed(*window, made.after(reader < writer ? turn : turn - 1)) < written.after(turn))
          return false;
      }
    }
  }
  return true;
}

}  // namespace inlay::plan
