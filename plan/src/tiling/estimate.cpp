#include "estimate.h"

#include <algorithm>

#include "loop.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;

// Fitted to one core with 256-bit vectors. Only their ratios matter.
constexpr double kFlopsPerNanosecond = 85;
constexpr double kMovedBytesPerNanosecond = 20;
constexpr double kCarriedBytesPerNanosecond = 25;
/// What a piece reads whole, such as weights, it reads from a far cache and uses only a little.
constexpr double kRereadBytesPerNanosecond = 18;
constexpr double kCallNanoseconds = 1000;
constexpr double kThreadsCallNanoseconds = 3000;
constexpr double kIdleStageNanoseconds = 15;
/// Pieces that are strips of their tensors have short lines, which costs this and a row more for each.
constexpr double kStripSlowdown = 1.02;
/// Packed weights are padded to so many columns, and narrower slices would multiply their size.
constexpr int64_t kWeightColumns = 16;

double call_nanoseconds(const Sketch& sketch) {
  return sketch.threads > 1 ? kThreadsCallNanoseconds : kCallNanoseconds;
}

double work_nanoseconds(const Sketch& sketch, size_t step) {
  const Sketch::Step& work = sketch.steps[step];
  return (work.flops / kFlopsPerNanosecond + work.moved_bytes / kMovedBytesPerNanosecond) / sketch.threads;
}

size_t scratch_bytes(std::span<const Stage> stages, std::span<const StageTiming> timings) {
  int64_t lasting = 0;
  int64_t alive = 0;
  int64_t peak = 0;
  std::vector<int64_t> freed_after(stages.size());
  for (size_t index = 0; index < stages.size(); ++index) {
    const Stage& stage = stages[index];
    const StageTiming& timing = timings[index];
    const int64_t buffer = timing.capacity * stage.row_bytes;
    lasting += timing.slide_period > 0 ? buffer : timing.halo * stage.row_bytes;
    if (keeps_remainders(stage, timing)) lasting += stage.rounded_bytes;
    if (timing.slide_period == 0) {
      alive += buffer;
      freed_after[timing.last_reader] += buffer;
    }
    peak = std::max(peak, alive + stage.scratch_bytes +
                              stage.scratch_row_bytes * std::min(timing.tile_rows, stage.extent));
    alive -= freed_after[index];
  }
  return static_cast<size_t>(lasting + peak);
}

double carry_nanoseconds(const Stage& stage, const StageTiming& timing, double turns) {
  if (timing.halo == 0 || timing.capacity >= stage.extent) return 0;
  // Rows that wait only for a slower reader's next piece are gone by the time that the buffer slides.
  int64_t least_carry = timing.halo;
  for (int64_t turn = 0; turn < timing.produced.turns(); ++turn)
    least_carry = std::min(least_carry, timing.produced.after(turn) - timing.needed.after(turn));
  const double moved_rows = timing.slide_period == 0
                                ? static_cast<double>(timing.halo + least_carry)
                                : static_cast<double>(least_carry) / static_cast<double>(timing.slide_period);
  return turns * moved_rows * static_cast<double>(stage.row_bytes) / kCarriedBytesPerNanosecond;
}

}  // namespace

Cost estimate_step(const Sketch& sketch, size_t step) {
  const bool has_kernel = sketch.program.nodes[step].kernel && !sketch.steps[step].is_view;
  return {sketch.held_during[step],
          work_nanoseconds(sketch, step) + (has_kernel ? call_nanoseconds(sketch) : 0)};
}

double plain_nanoseconds(const Sketch& sketch, size_t first, size_t end) {
  double nanoseconds = 0;
  for (size_t step = first; step < end; ++step) nanoseconds += estimate_step(sketch, step).nanoseconds;
  return nanoseconds;
}

LoopEstimator::LoopEstimator(const Sketch& sketch, const Stretch& stretch, const Outline& outline)
    : sketch_(sketch), stretch_(stretch), outline_(outline), whole_bytes_(sketch.held_before[stretch.first]) {
  const auto add_results = [&](size_t step) {
    for (const ValueId id : sketch.program.nodes[step].outputs)
      whole_bytes_ += sketch.tensors[id].arena_bytes;
  };
  for (const std::vector<size_t>* steps : {&outline.before, &outline.after}) {
    for (const size_t step : *steps) {
      add_results(step);
      outside_nanoseconds_ += estimate_step(sketch, step).nanoseconds;
    }
  }
  for (size_t index = 0; index < outline.stages.size(); ++index) {
    const Stage& stage = outline.stages[index];
    const size_t step = outline.inside[index];
    StageCost& cost = stage_costs_.emplace_back();
    if (stage.result == Result::kView) continue;
    if (stage.result != Result::kLineBuffer) add_results(step);
    const Node& node = sketch.program.nodes[step];
    const Sketch::Cut& cut = *sketch.cut_on(step, stretch.track);
    const auto element_bytes =
        static_cast<int64_t>(sketch.program.values[rows_of(node, cut.split).first].type.dtype.size());
    cost = {work_nanoseconds(sketch, step), call_nanoseconds(sketch),
            cut.run_length * element_bytes >= stage.row_bytes};
    // A view that must copy here does so nowhere else.
    if (sketch.steps[step].is_view)
      cost.nanoseconds = 2 * static_cast<double>(stage.row_bytes * stage.extent) / kMovedBytesPerNanosecond;
    // For each piece, that scratch is written, read and folded into something else.
    double reread_bytes = 3 * static_cast<double>(stage.scratch_bytes);
    for (const Stage::Operand& operand : stage.operands) {
      if (!operand.window) reread_bytes += static_cast<double>(sketch.tensors[operand.value].bytes);
      cost.cuts_weights |= operand.window && sketch.program.values[operand.value].type.constant &&
                           sketch.steps[step].flops > 0 && cut.run_length == 1;
    }
    cost.nanoseconds_per_piece += reread_bytes / kRereadBytesPerNanosecond / sketch.threads;
  }
  overwrites_ = find_overwrites(sketch, stretch, outline);
  std::erase_if(overwrites_, [&](const Overwrite& offer) { return !dies_in_loop(offer.value); });
}

bool LoopEstimator::dies_in_loop(ValueId id) const {
  const Sketch::Tensor& root = sketch_.tensors[sketch_.tensors[id].root];
  return root.last_use < stretch_.end &&
         std::ranges::none_of(
             outline_.after,
             [&](size_t step) { return std::ranges::count(sketch_.steps[step].reads, id) > 0; });
}

size_t LoopEstimator::overwritten_bytes(const std::function<bool(const Overwrite&)>& is_granted) const {
  size_t bytes = 0;
  std::vector<Overwrite> taken;
  for (const Overwrite& offer : overwrites_) {
    const auto clashes = [&](const Overwrite& other) {
      return other.writer == offer.writer || other.value == offer.value;
    };
    if (std::ranges::any_of(taken, clashes) || !is_granted(offer)) continue;
    taken.push_back(offer);
    const ValueId result = sketch_.program.nodes[outline_.inside[offer.writer]].outputs[0];
    bytes += std::min(sketch_.tensors[result].arena_bytes,
                      sketch_.tensors[sketch_.tensors[offer.value].root].arena_bytes);
  }
  return bytes;
}

size_t LoopEstimator::least_bytes() const {
  return whole_bytes_ - overwritten_bytes([](const Overwrite&) { return true; });
}

std::optional<Cost> LoopEstimator::estimate(const Stride& stride) const {
  const std::vector<StageTiming> timings = time_stages(outline_.stages, stride);
  double nanoseconds = outside_nanoseconds_;
  for (size_t index = 0; index < timings.size(); ++index) {
    const Stage& stage = outline_.stages[index];
    const StageTiming& timing = timings[index];
    const StageCost& cost = stage_costs_[index];
    if (stage.result == Result::kView) continue;
    if (cost.cuts_weights && timing.tile_rows % kWeightColumns != 0) return std::nullopt;
    const int64_t lead = timing.produced.after(-1);
    const auto pieces = static_cast<double>(divide_down(stage.extent - 1 - lead, timing.tile_rows) -
                                            divide_down(-lead, timing.tile_rows) + 1);
    const double turns = pieces * static_cast<double>(timing.produced.turns() * timing.tile_rows) /
                         static_cast<double>(timing.produced.per_round);
    const double slowdown =
        cost.is_outermost ? 1 : kStripSlowdown + 1 / static_cast<double>(timing.tile_rows);
    nanoseconds += cost.nanoseconds * slowdown + call_nanoseconds(sketch_) +
                   (pieces - 1) * cost.nanoseconds_per_piece + turns * kIdleStageNanoseconds +
                   carry_nanoseconds(stage, timing, turns);
  }
  const size_t overwritten =
      overwritten_bytes([&](const Overwrite& offer) { return is_safe(offer, outline_.stages, timings); });
  return Cost{whole_bytes_ - overwritten + scratch_bytes(outline_.stages, timings), nanoseconds};
}

}  // namespace inlay::plan
