#include "nested_loops.h"

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/core/known_view.h"
#include "regions.h"

namespace inlay::exec {
namespace {

using Result = StageResult;

/// Whether the stage produces the rows [turn * tile_rows, (turn + 1) * tile_rows) in each turn, and keeps
/// none.
bool is_steady(const Stage& stage) {
  const StageTiming& timing = stage.timing;
  const auto counts_tiles = [&](const RowCounter& counter) {
    return counter.log_turns == 0 && counter.per_round == timing.tile_rows &&
           counter.in_first_round[0] == timing.tile_rows;
  };
  return timing.tile_rows > 0 && counts_tiles(timing.produced) && timing.halo == 0 &&
         stage.last_reads.empty() && (stage.result != Result::kLineBuffer || counts_tiles(timing.needed));
}

class NestingVerifier {
 public:
  NestingVerifier(const Loop& loop, std::string_view name) : name_(name), loop_(loop) {}

  void run() const {
    for (const InnerLoop& inner : loop_.inner_loops) check_inner_loop(inner);
    std::vector<bool> is_held(loop_.ranges.size());
    std::vector<bool> is_overwritten(loop_.stages.size());
    for (size_t index = 0; index < loop_.stages.size(); ++index) {
      const Stage& stage = loop_.stages[index];
      require(stage.result != Result::kInInnerLoop || loop_.inner_loop_of(index), index,
              "is held by no loop");
      if (stage.line_buffer) {
        require(!is_held[*stage.line_buffer], index, "has another stage's line buffer");
        is_held[*stage.line_buffer] = true;
      }
      if (!stage.overwritten) continue;
      require(!is_overwritten[*stage.overwritten], index, "overwrites a tile that is already gone");
      is_overwritten[*stage.overwritten] = true;
      check_overwrite(*stage.overwritten, index);
    }
  }

 private:
  void require(bool holds, size_t stage, std::string_view fault) const {
    if (!holds)
      fail<InternalError>("the loop '{}' is unsafe: '{}' {}", name_, loop_.stages[stage].name, fault);
  }

  void check_inner_loop(const InnerLoop& inner) const {
    const size_t first = inner.first_stage;
    const ScratchRange& scratch = loop_.ranges[inner.scratch];
    require(scratch.size >= inner.loop.scratch_bytes && scratch.first_stage <= first &&
                scratch.end_stage >= inner.end_stage(),
            first, "has too little scratch for its inner loop");
    require(loop_.overwrites.empty(), first, "is in an inner loop, and so may read an overwritten input");
    const Stage& leader = loop_.stages[first];
    require(leader.result != Result::kView && is_steady(leader), first, "cannot start an inner loop");
    const Dim turns = floor_div(leader.type.shape[leader.axis()], leader.timing.tile_rows);
    for (size_t index = first; index < inner.end_stage(); ++index) {
      const Stage& stage = loop_.stages[index];
      require(is_steady(stage) && stage.type.shape[stage.axis()] == turns * stage.timing.tile_rows, index,
              "may give its inner loop a tile that is not full");
      check_twin(index, inner);
      for (size_t operand = 0; operand < stage.operands.size(); ++operand)
        check_operand(index, operand, inner);
    }
  }

  void check_twin(size_t index, const InnerLoop& inner) const {
    const Stage& stage = loop_.stages[index];
    const Stage& twin = inner.loop.stages[index - inner.first_stage];
    Dims tile = stage.type.shape;
    tile[stage.axis()] = stage.timing.tile_rows;
    require(twin.type.dtype == stage.type.dtype && twin.type.shape == tile, index,
            "has another tile than its inner loop computes");
    const bool is_held_outside = stage.result == Result::kLineBuffer || stage.result == Result::kWhole;
    require(twin.output.has_value() == is_held_outside &&
                (twin.result != Result::kView || stage.result == Result::kView),
            index, "is not written where it is held");
  }

  void check_operand(size_t index, size_t operand, const InnerLoop& inner) const {
    const Stage& stage = loop_.stages[index];
    const std::optional<size_t> producer = stage.operands[operand].producer;
    const bool is_made_inside = producer && *producer >= inner.first_stage;
    require(loop_.innermost(index).operands[operand].producer ==
                (is_made_inside ? std::optional(*producer - inner.first_stage) : std::nullopt),
            index, "has another operand in its inner loop");
    const std::optional<InputWindow>& window = stage.split.windows[operand];
    require(!window || (has_no_halo(*window) && stage.timing.tile_rows % window->divisor == 0), index,
            "reads a halo that its inner loop knows nothing of");
    if (!is_made_inside) return;
    const Stage& made = loop_.stages[*producer];
    require(window && window->axis == made.axis() &&
                stage.timing.tile_rows * window->step == made.timing.tile_rows * window->divisor,
            index, "reads another tile than its inner loop has made");
  }

  /// The stage whose bytes an operand lies in, if it is not the step's input.
  std::optional<size_t> source_of(const Stage::Operand& operand) const {
    std::optional<size_t> source = operand.producer;
    while (source && loop_.stages[*source].result == Result::kView)
      source = loop_.stages[*source].operands[0].producer;
    return source;
  }

  /// Where a stage's tile lies in the line buffer beneath it.
  Region tile_of(size_t index) const {
    const Stage& stage = loop_.stages[index];
    VarType tile = stage.type;
    tile.shape[stage.axis()] = std::min(stage.timing.tile_rows, stage.most_rows);
    if (stage.result != Result::kView) return Region::dense(tile, stage.line_buffer_order);
    const auto* const view = as<KnownViewOp>(stage.op);
    const std::optional<InputWindow>& window = stage.split.windows[0];
    require(view && is_steady(stage) && window && has_no_halo(*window), index, "is no view of one tile");
    const std::optional<Region> region =
        apply_view(tile_of(*stage.operands[0].producer), view->param().view, tile);
    require(region.has_value(), index, "is no view of one tile");
    return *region;
  }

  /// Whether each element of the writer's tile lies where that of `read` does, which is or views `holder`.
  bool lies_over(size_t writer, size_t read, size_t holder) const {
    const Stage& stage = loop_.stages[writer];
    const Stage& old = loop_.stages[holder];
    if (stage.result == Result::kLineBuffer) return coincide(tile_of(read), tile_of(writer));
    return read == holder && old.type.dtype == stage.type.dtype;
  }

  bool has_bytes_of(const Stage& stage, const Stage& old) const {
    if (stage.result != old.result || !is_steady(old) || !is_steady(stage)) return false;
    if (stage.result == Result::kWhole) {
      return stage.output == old.output && stage.type.dtype == old.type.dtype &&
             stage.type.shape == old.type.shape && stage.axis() == old.axis() &&
             stage.timing.tile_rows == old.timing.tile_rows;
    }
    const auto holds_one_tile = [](const Stage& held) {
      return held.timing.slide_period == 0 &&
             held.timing.capacity == std::min(held.timing.tile_rows, held.most_rows);
    };
    return stage.result == Result::kLineBuffer && holds_one_tile(stage) && holds_one_tile(old) &&
           loop_.ranges[*stage.line_buffer].offset == loop_.ranges[*old.line_buffer].offset;
  }

  void check_overwrite(size_t holder, size_t writer) const {
    const InnerLoop* const inner = loop_.inner_loop_of(writer);
    const size_t first = inner ? inner->first_stage : writer;
    require(holder < first && loop_.overwrites.empty() &&
                has_bytes_of(loop_.stages[writer], loop_.stages[holder]),
            writer, "does not lie over the tile that it overwrites");
    for (size_t reader = first; reader < loop_.stages.size(); ++reader) {
      const Stage& reading = loop_.stages[reader];
      const bool is_idle = reading.result == Result::kView && !loop_.inner_loop_of(reader);
      for (size_t i = 0; !is_idle && i < reading.operands.size(); ++i) {
        if (source_of(reading.operands[i]) != holder) continue;
        require(may_overwrite(writer, reader, i), writer, "overwrites a tile that is still read");
        require(lies_over(writer, *reading.operands[i].producer, holder), writer,
                "overwrites a tile of another layout");
      }
    }
  }

  /// Whether `writer` may write over an operand of `reader`, which does not run before it.
  bool may_overwrite(size_t writer, size_t reader, size_t operand) const {
    const InnerLoop* const inner = loop_.inner_loop_of(writer);
    if (!inner) return reader == writer && loop_.stages[reader].operands[operand].may_be_overwritten;
    const Stage& twin = loop_.innermost(reader);
    // The inner loop's own turns show that each of its offers is safe.
    return inner == loop_.inner_loop_of(reader) && twin.result != Result::kView &&
           std::ranges::any_of(inner->loop.overwrites, [&](const MayOverwrite& offer) {
             return offer.output == loop_.innermost(writer).output &&
                    offer.input == twin.operands[operand].input;
           });
  }

  std::string_view name_;
  const Loop& loop_;
};

}  // namespace

void verify_nesting(const Loop& loop, std::string_view name) { NestingVerifier(loop, name).run(); }

}  // namespace inlay::exec
