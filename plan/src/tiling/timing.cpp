#include "timing.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace inlay::plan {
namespace {

using Result = Stage::Result;

constexpr int64_t kNoRow = std::numeric_limits<int64_t>::min();
constexpr int64_t kEveryRow = std::numeric_limits<int64_t>::max();
// Putting rows aside copies them twice in each turn, which is not worth it where few rows are new.
constexpr int64_t kMostCarryPerNewRow = 2;
// Room for new rows is added to a long delay until no row slides more often than this.
constexpr int64_t kMostSlidesOfARow = 8;

/// The end of the output's rows that the input's rows below `end` are enough for.
int64_t end_possible(const InputWindow& window, int64_t end) {
  return divide_down(end * window.divisor - 1 - window.last, window.step) + 1;
}

int log_pieces_in_round(const Stage& stage, const Stride& stride) {
  if (stride.least_rows == 0 || stage.result == Result::kView) return 0;
  const int64_t rows = stage.unit * stride.units;
  const int halvings = std::countr_zero(static_cast<uint64_t>(rows / stage.alignment));
  int log = 0;
  while (log < std::min(halvings, exec::RowCounter::kMostLogTurns) && rows >> (log + 1) >= stride.least_rows)
    ++log;
  return log;
}

class StageTimer {
 public:
  StageTimer(std::span<const Stage> stages, const Stride& stride) : stages_(stages), timings_(stages.size()) {
    int log_turns = 0;
    for (const Stage& stage : stages) log_turns = std::max(log_turns, log_pieces_in_round(stage, stride));
    turns_ = size_t{1} << log_turns;
    for (size_t index = 0; index < stages.size(); ++index) {
      StageTiming& timing = timings_[index];
      timing.produced.log_turns = timing.needed.log_turns = log_turns;
      timing.produced.per_round = timing.needed.per_round = stages[index].unit * stride.units;
      timing.tile_rows = timing.produced.per_round >> log_pieces_in_round(stages[index], stride);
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
      if (stages_[index].result == Result::kLineBuffer) size_buffer(timings_[index], stages_[index].extent);
    }
    return std::move(timings_);
  }

 private:
  // The rows that a stage has made by this turn of the first round, but for its lead.
  int64_t steady(const StageTiming& timing, size_t turn) const {
    if (turn + 1 == turns_) return timing.produced.per_round;
    return (timing.produced.per_round * static_cast<int64_t>(turn + 1) >> timing.produced.log_turns) /
           timing.tile_rows * timing.tile_rows;
  }

  void set_lead(StageTiming& timing, int64_t lead) const {
    for (size_t turn = 0; turn < turns_; ++turn)
      timing.produced.in_first_round[turn] = steady(timing, turn) + lead;
  }

  // Until now `made` has collected what the readers ask for.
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
      for (size_t turn = 0; operand.maker && turn < turns_; ++turn) {
        int64_t& asked = timings_[*operand.maker].produced.in_first_round[turn];
        asked = std::max(asked, exec::end_needed(*operand.window, timing.produced.in_first_round[turn]));
      }
    }
  }

  // Rows that wait for a slower branch should wait where they are smallest.
  bool gains_by_running_early(size_t index) const {
    const Stage& stage = stages_[index];
    int64_t read_bytes = 0;
    for (const Stage::Operand& operand : stage.operands) {
      if (operand.maker) read_bytes += stages_[*operand.maker].unit * stages_[*operand.maker].row_bytes;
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
        if (!operand.maker) continue;
        possible = std::min(
            possible, end_possible(*operand.window, timings_[*operand.maker].produced.in_first_round[turn]));
      }
      lead = std::min(lead, possible - steady(timing, turn));
    }
    if (stage.result != Result::kView) set_lead(timing, divide_down(lead, stage.alignment) * stage.alignment);
  }

  // Tells the makers of a stage's operands what it reads, and when. A view passes on what its readers told
  // it.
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
      if (!operand.maker) continue;
      StageTiming& maker = timings_[*operand.maker];
      maker.busy_turns |= is_view ? timing.busy_turns : working_turns;
      maker.last_reader = std::max(maker.last_reader, is_view ? timing.last_reader : index);
      for (size_t turn = 0; turn < turns_; ++turn) {
        const int64_t next = (is_view ? timing.needed : timing.produced).in_first_round[turn];
        int64_t& needed = maker.needed.in_first_round[turn];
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

  void size_buffer(StageTiming& timing, int64_t extent) const {
    for (size_t turn = 0; turn < turns_; ++turn)
      timing.halo =
          std::max(timing.halo, timing.produced.in_first_round[turn] - timing.needed.in_first_round[turn]);
    timing.capacity = capacity_for(timing, 1);
    if (timing.halo > kMostCarryPerNewRow * (timing.capacity - timing.halo) || timing.halo >= extent) {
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

std::vector<StageTiming> time_stages(std::span<const Stage> stages, const Stride& stride) {
  return StageTimer(stages, stride).run();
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
