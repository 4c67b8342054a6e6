// Plays a loop's turns, and keeps track of which rows each buffer holds. The timing is periodic, so one
// period stands for all; and it has no ends, so what holds here holds for every size.

#include <algorithm>
#include <set>

#include "inlay/core/fail.h"
#include "inlay/exec/verify.h"
#include "nested_loops.h"

namespace inlay::exec {
namespace {

using Result = StageResult;

class LoopVerifier {
 public:
  LoopVerifier(const Loop& loop, std::string_view name)
      : name_(name), loop_(loop), held_(loop.stages.size()) {}

  void run() {
    check_ranges();
    int64_t period = 1;
    for (const Stage& stage : loop_.stages)
      period = std::max({period, stage.timing.produced.turns(), stage.timing.slide_period});
    // Far enough in for no row to be negative.
    int64_t first_turn = 0;
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage) {
      while (loop_.stages[stage].result == Result::kLineBuffer &&
             loop_.stages[stage].timing.needed.after(first_turn - 1) < 0)
        first_turn += period;
    }
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage)
      held_[stage] = {loop_.stages[stage].timing.needed.after(first_turn - 1),
                      loop_.stages[stage].timing.produced.after(first_turn - 1)};
    for (turn_ = first_turn; turn_ <= first_turn + period; ++turn_) play_turn();
  }

 private:
  void require(bool holds, size_t stage, std::string_view fault) const {
    if (!holds)
      fail<InternalError>("the loop '{}' is unsafe: '{}' {}", name_, loop_.stages[stage].name, fault);
  }

  void check_ranges() const {
    const auto steps_of = [&](const ScratchRange& range) {
      return range.lasts ? std::pair(size_t{0}, loop_.stages.size())
                         : std::pair(range.first_stage, range.end_stage);
    };
    // `verify_nesting` has checked that these may share their bytes.
    std::set<std::pair<const ScratchRange*, const ScratchRange*>> in_place;
    for (const Stage& stage : loop_.stages) {
      if (stage.overwritten && stage.line_buffer) {
        in_place.emplace(&loop_.ranges[*stage.line_buffer],
                         &loop_.ranges[*loop_.stages[*stage.overwritten].line_buffer]);
      }
    }
    for (auto a = loop_.ranges.begin(); a != loop_.ranges.end(); ++a) {
      if (a->offset > loop_.scratch_bytes || a->size > loop_.scratch_bytes - a->offset)
        fail<InternalError>("the loop '{}' is unsafe: '{}' lies outside its scratch", name_, a->name);
      for (auto b = loop_.ranges.begin(); b != a; ++b) {
        const bool share_bytes =
            std::max(a->offset, b->offset) < std::min(a->offset + a->size, b->offset + b->size);
        if (share_bytes && steps_of(*a).first < steps_of(*b).second &&
            steps_of(*b).first < steps_of(*a).second && !in_place.contains({&*a, &*b}))
          fail<InternalError>("the loop '{}' is unsafe: '{}' overlaps '{}'", name_, a->name, b->name);
      }
    }
  }

  bool has_room(size_t stage, std::optional<size_t> range, int64_t rows) const {
    const int64_t capacity = loop_.ranges[range.value()].type.shape[loop_.stages[stage].axis()].value();
    return std::min(rows, loop_.stages[stage].most_rows) <= capacity;
  }

  void play_turn() {
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage) {
      const RowCounter& made = loop_.stages[stage].timing.produced;
      const Rows rows{made.after(turn_ - 1), made.after(turn_)};
      if (loop_.stages[stage].result == Result::kView || rows.count() == 0) continue;
      require(rows.count() > 0 && rows.count() <= loop_.stages[stage].timing.tile_rows &&
                  rows.begin % loop_.stages[stage].alignment == 0,
              stage, "has a tile that it does not expect");
      for (size_t operand = 0; operand < loop_.stages[stage].operands.size(); ++operand)
        check_read(stage, operand, rows);
      held_[stage].end = rows.end;
      if (loop_.stages[stage].result == Result::kLineBuffer) check_in_buffer(stage, stage, rows);
    }
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage) {
      if (loop_.stages[stage].result == Result::kLineBuffer) check_halo(stage);
    }
  }

  void check_read(size_t reader, size_t index, Rows rows) const {
    const Stage::Operand* operand = &loop_.stages[reader].operands[index];
    const std::optional<InputWindow>* window = &loop_.stages[reader].split.windows[index];
    int64_t per_round = loop_.stages[reader].timing.produced.per_round;
    while (operand->producer) {
      const size_t producer = *operand->producer;
      require(producer < reader && *window && loop_.stages[producer].result != Result::kCombined &&
                  (*window)->axis == loop_.stages[producer].axis(),
              reader, "reads more than rows of a result that is still being made");
      require(per_round * (*window)->step ==
                  loop_.stages[producer].timing.produced.per_round * (*window)->divisor,
              reader, "drifts away from what it reads");
      per_round = loop_.stages[producer].timing.produced.per_round;
      rows = rows.through(**window);
      if (loop_.stages[producer].result == Result::kView) {
        operand = &loop_.stages[producer].operands[0];
        window = &loop_.stages[producer].split.windows[0];
        continue;
      }
      require(rows.end <= held_[producer].end, producer, "is read before it is made");
      if (loop_.stages[producer].result == Result::kWhole) return;
      if (loop_.stages[producer].result == Result::kInInnerLoop) {
        return require(loop_.inner_loop_of(producer) == loop_.inner_loop_of(reader), producer,
                       "is read outside the inner loop that holds it");
      }
      require(rows.begin >= held_[producer].begin, producer, "is read after it is dropped");
      return check_in_buffer(producer, reader, rows);
    }
    if (operand == &loop_.stages[reader].operands[index])
      check_not_overwritten(operand->input, reader, index, rows);
  }

  void check_in_buffer(size_t stage, size_t user, Rows rows) const {
    const StageTiming& timing = loop_.stages[stage].timing;
    const Stage& described = loop_.stages[stage];
    const int64_t front = timing.front(turn_, loop_.stages[stage].most_rows);
    require(front <= held_[stage].begin && has_room(stage, described.line_buffer, rows.end - front), stage,
            "does not fit its buffer");
    const ScratchRange& buffer = loop_.ranges[*described.line_buffer];
    // The stages of an inner loop take turns, so each uses its buffers for as long as any of them runs.
    const InnerLoop* const inner = loop_.inner_loop_of(user);
    const size_t first = inner ? inner->first_stage : user;
    const size_t end = inner ? inner->end_stage() : user + 1;
    require(buffer.lasts || (timing.is_busy(turn_) && first >= buffer.first_stage && end <= buffer.end_stage),
            stage, "is used while others have its buffer");
  }

  void check_not_overwritten(size_t input, size_t reader, size_t index, Rows rows) const {
    const Stage::Operand& operand = loop_.stages[reader].operands[index];
    const std::optional<InputWindow>& window = loop_.stages[reader].split.windows[index];
    for (const MayOverwrite& offer : loop_.overwrites) {
      if (offer.input != input) continue;
      const auto writer =
          static_cast<size_t>(std::ranges::find(loop_.stages, std::optional(offer.output), &Stage::output) -
                              loop_.stages.begin());
      require(window && window->axis == loop_.stages[writer].axis(), writer, "overwrites what is read whole");
      require(loop_.stages[reader].timing.produced.per_round * window->step ==
                  loop_.stages[writer].timing.produced.per_round * window->divisor,
              reader, "drifts away from what overwrites its input");
      const Rows read = rows.through(*window);
      require(read.begin >= held_[writer].end, writer, "overwrites rows that are read later");
      require(reader != writer ||
                  (operand.may_be_overwritten && read.begin == rows.begin && read.end == rows.end),
              writer, "overwrites rows while it reads them");
    }
  }

  void check_halo(size_t stage) {
    const Stage& described = loop_.stages[stage];
    const ScratchRange& buffer = loop_.ranges[*described.line_buffer];
    const int64_t needed = loop_.stages[stage].timing.needed.after(turn_);
    require(needed >= held_[stage].begin && needed <= held_[stage].end, stage,
            "keeps rows that it does not have");
    require(needed == held_[stage].begin || buffer.lasts || loop_.stages[stage].timing.is_busy(turn_), stage,
            "drops rows while it rests");
    held_[stage].begin = needed;
    if (buffer.lasts || held_[stage].count() == 0) return;
    require(described.halo && loop_.ranges[*described.halo].lasts &&
                has_room(stage, described.halo, held_[stage].count()) &&
                std::ranges::count(loop_.stages[buffer.end_stage - 1].last_reads, stage) == 1,
            stage, "has no place for the rows that it keeps");
  }

  std::string_view name_;
  const Loop& loop_;
  int64_t turn_ = 0;
  /// By stage. For a whole result only the end counts.
  std::vector<Rows> held_;
};

}  // namespace

void verify_loop(const Loop& loop, std::string_view name) {
  verify_nesting(loop, name);
  LoopVerifier(loop, name).run();
  for (const InnerLoop& inner : loop.inner_loops) verify_loop(inner.loop, name);
}

}  // namespace inlay::exec
