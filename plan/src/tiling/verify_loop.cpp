// Plays a loop's turns, and keeps track of which rows each buffer holds. The timing is periodic, so one
// period stands for all; and it has no ends, so what holds here holds for every size.

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/mem/pack.h"
#include "loop.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;

class LoopVerifier {
 public:
  LoopVerifier(const Node& node, const Loop& loop) : node_(node), loop_(loop), held_(loop.stages.size()) {}

  void run() {
    check_blocks();
    int64_t period = 1;
    for (const StageTiming& timing : loop_.timings)
      period = std::max({period, timing.produced.turns(), timing.slide_period});
    // Far enough in for no row to be negative.
    int64_t first_turn = 0;
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage) {
      while (loop_.stages[stage].result == Result::kLineBuffer &&
             loop_.timings[stage].needed.after(first_turn - 1) < 0)
        first_turn += period;
    }
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage)
      held_[stage] = {loop_.timings[stage].needed.after(first_turn - 1),
                      loop_.timings[stage].produced.after(first_turn - 1)};
    for (turn_ = first_turn; turn_ <= first_turn + period; ++turn_) play_turn();
  }

 private:
  void require(bool holds, size_t stage, std::string_view fault) const {
    if (!holds)
      fail<InternalError>("the loop '{}' is unsafe: '{}' {}", node_.name, loop_.members[stage].name, fault);
  }

  void check_blocks() const {
    std::vector<mem::Buffer> buffers;
    std::vector<int64_t> offsets;
    for (const Loop::Block& block : loop_.blocks) {
      buffers.push_back({.id = block.name,
                         .lower = static_cast<int64_t>(block.lasts ? 0 : block.first_stage),
                         .upper = static_cast<int64_t>(block.lasts ? loop_.stages.size() : block.end_stage),
                         .size = static_cast<int64_t>(block.size)});
      offsets.push_back(static_cast<int64_t>(block.offset));
    }
    if (const std::optional<std::string> fault =
            mem::validate(buffers, offsets, static_cast<int64_t>(loop_.scratch_bytes)))
      fail<InternalError>("the loop '{}' is unsafe: {}", node_.name, *fault);
  }

  bool has_room(size_t stage, std::optional<size_t> block, int64_t rows) const {
    const int64_t capacity = loop_.blocks[block.value()].type.shape[loop_.members[stage].axis()].value();
    return std::min(rows, loop_.stages[stage].extent) <= capacity;
  }

  void play_turn() {
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage) {
      const exec::RowCounter& made = loop_.timings[stage].produced;
      const Rows rows{made.after(turn_ - 1), made.after(turn_)};
      if (loop_.stages[stage].result == Result::kView || rows.count() == 0) continue;
      require(rows.count() > 0 && rows.count() <= loop_.timings[stage].tile_rows &&
                  rows.begin % loop_.stages[stage].alignment == 0,
              stage, "has a piece that it does not expect");
      for (size_t operand = 0; operand < loop_.stages[stage].operands.size(); ++operand)
        check_read(stage, operand, rows);
      held_[stage].end = rows.end;
      if (loop_.stages[stage].result == Result::kLineBuffer) check_in_buffer(stage, stage, rows);
    }
    for (size_t stage = 0; stage < loop_.stages.size(); ++stage) {
      if (loop_.stages[stage].result == Result::kLineBuffer) carry_over(stage);
    }
  }

  void check_read(size_t reader, size_t index, Rows rows) const {
    const Stage::Operand* operand = &loop_.stages[reader].operands[index];
    const std::optional<InputWindow>* window = &loop_.members[reader].split.windows[index];
    int64_t per_round = loop_.timings[reader].produced.per_round;
    while (operand->producer) {
      const size_t maker = *operand->producer;
      require(maker < reader && *window && loop_.stages[maker].result != Result::kCombined &&
                  (*window)->axis == loop_.members[maker].axis(),
              reader, "reads more than rows of a result that is still being made");
      require(per_round * (*window)->step == loop_.timings[maker].produced.per_round * (*window)->divisor,
              reader, "drifts away from what it reads");
      per_round = loop_.timings[maker].produced.per_round;
      rows = rows.through(**window);
      if (loop_.stages[maker].result == Result::kView) {
        operand = &loop_.stages[maker].operands[0];
        window = &loop_.members[maker].split.windows[0];
        continue;
      }
      require(rows.end <= held_[maker].end, maker, "is read before it is made");
      if (loop_.stages[maker].result == Result::kWhole) return;
      require(rows.begin >= held_[maker].begin, maker, "is read after it is dropped");
      return check_in_buffer(maker, reader, rows);
    }
    if (const std::optional<size_t> input = loop_.members[reader].inputs[index])
      check_not_overwritten(*input, reader, index, rows);
  }

  void check_in_buffer(size_t stage, size_t user, Rows rows) const {
    const StageTiming& timing = loop_.timings[stage];
    const Loop::Member& member = loop_.members[stage];
    const int64_t front = timing.front(turn_, loop_.stages[stage].extent);
    require(front <= held_[stage].begin && has_room(stage, member.buffer, rows.end - front), stage,
            "does not fit its buffer");
    const Loop::Block& buffer = loop_.blocks[*member.buffer];
    require(buffer.lasts || (timing.is_busy(turn_) && user >= buffer.first_stage && user < buffer.end_stage),
            stage, "is used while others have its buffer");
  }

  void check_not_overwritten(size_t input, size_t reader, size_t index, Rows rows) const {
    const Stage::Operand& operand = loop_.stages[reader].operands[index];
    for (const MayOverwrite& offer : loop_.overwrites) {
      if (offer.input != input) continue;
      const auto writer = static_cast<size_t>(
          std::ranges::find(loop_.members, std::optional(offer.output), &Loop::Member::output) -
          loop_.members.begin());
      require(operand.window && operand.window->axis == loop_.members[writer].axis(), writer,
              "overwrites what is read whole");
      require(loop_.timings[reader].produced.per_round * operand.window->step ==
                  loop_.timings[writer].produced.per_round * operand.window->divisor,
              reader, "drifts away from what overwrites its input");
      const Rows read = rows.through(*operand.window);
      require(read.begin >= held_[writer].end, writer, "overwrites rows that are read later");
      require(reader != writer ||
                  (operand.may_be_overwritten && read.begin == rows.begin && read.end == rows.end),
              writer, "overwrites rows while it reads them");
    }
  }

  void carry_over(size_t stage) {
    const Loop::Member& member = loop_.members[stage];
    const Loop::Block& buffer = loop_.blocks[*member.buffer];
    const int64_t needed = loop_.timings[stage].needed.after(turn_);
    require(needed >= held_[stage].begin && needed <= held_[stage].end, stage,
            "keeps rows that it does not have");
    require(needed == held_[stage].begin || buffer.lasts || loop_.timings[stage].is_busy(turn_), stage,
            "drops rows while it rests");
    held_[stage].begin = needed;
    if (buffer.lasts || held_[stage].count() == 0) return;
    require(member.carry && loop_.blocks[*member.carry].lasts &&
                has_room(stage, member.carry, held_[stage].count()) &&
                std::ranges::count(loop_.members[buffer.end_stage - 1].last_reads, stage) == 1,
            stage, "has no place for the rows that it keeps");
  }

  const Node& node_;
  const Loop& loop_;
  int64_t turn_ = 0;
  /// By stage. For a whole result only the end counts.
  std::vector<Rows> held_;
};

}  // namespace

void verify_loop(const Node& node, const Loop& loop) { LoopVerifier(node, loop).run(); }

}  // namespace inlay::plan
