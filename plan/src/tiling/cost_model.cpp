#include "cost_model.h"

#include <algorithm>

#include "tiled_axis.h"

namespace inlay::plan {
namespace {

using Result = Stage::Result;

constexpr double kIdleStageNanoseconds = 15;
/// A tile along an inner axis is a strip with short lines. Its work grows by this factor, plus one row a
/// tile.
constexpr double kStripSlowdown = 1.02;
/// Packed weights are padded to a multiple of this many columns, so narrower slices would waste memory.
constexpr int64_t kWeightColumns = 16;

Abilities::Costs costs_of(const TilingGraph& graph, size_t step) {
  return graph.program.abilities(graph.program.nodes[step]).costs();
}

double call_nanoseconds(const TilingGraph& graph, size_t step) {
  const Abilities::Costs costs = costs_of(graph, step);
  return graph.threads > 1 ? costs.threaded_call_nanoseconds : costs.call_nanoseconds;
}

double work_nanoseconds(const TilingGraph& graph, size_t step) {
  const TilingGraph::Operation& work = graph.operations[step];
  const Abilities::Costs costs = costs_of(graph, step);
  return (work.flops / costs.flops_per_nanosecond + work.moved_bytes / costs.moved_bytes_per_nanosecond) /
         graph.threads;
}

/// The loop's scratch: halos and sliding line buffers last from turn to turn, and other line buffers only
/// from their stage to their last reader.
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

/// The time spent copying a stage's halo, either aside and back or to the front of its line buffer.
double halo_nanoseconds(const Stage& stage, const StageTiming& timing, double turns,
                        const Abilities::Costs& costs) {
  if (timing.halo == 0 || timing.capacity >= stage.extent) return 0;
  // The halo varies within a round. It is least just after the slowest reader has run, which is when a line
  // buffer slides.
  int64_t least_halo = timing.halo;
  for (int64_t turn = 0; turn < timing.produced.turns(); ++turn)
    least_halo = std::min(least_halo, timing.produced.after(turn) - timing.needed.after(turn));
  const double moved_rows = timing.slide_period == 0
                                ? static_cast<double>(timing.halo + least_halo)
                                : static_cast<double>(least_halo) / static_cast<double>(timing.slide_period);
  return turns * moved_rows * static_cast<double>(stage.row_bytes) / costs.halo_bytes_per_nanosecond;
}

/// A loop cannot write over an input whose bytes it also reads through another value.
bool reads_other_view_of(const TilingGraph& graph, const LoopPartition& partition, ValueId id) {
  return std::ranges::any_of(partition.stages, [&](const Stage& stage) {
    return std::ranges::any_of(stage.operands, [&](const Stage::Operand& operand) {
      return !operand.producer && operand.value != id &&
             graph.memory.tensors[operand.value].chunk == graph.memory.tensors[id].chunk;
    });
  });
}

}  // namespace

Cost step_cost(const TilingGraph& graph, size_t step) {
  const bool has_kernel = graph.program.nodes[step].kernel && !graph.is_view(step);
  return {graph.live.during[step],
          work_nanoseconds(graph, step) + (has_kernel ? call_nanoseconds(graph, step) : 0)};
}

double untiled_nanoseconds(const TilingGraph& graph, size_t first, size_t end) {
  double nanoseconds = 0;
  for (size_t step = first; step < end; ++step) nanoseconds += step_cost(graph, step).nanoseconds;
  return nanoseconds;
}

LoopCostModel::LoopCostModel(const TilingGraph& graph, const LoopRange& range, const LoopPartition& partition)
    : graph_(graph), range_(range), partition_(partition), whole_bytes_(graph.live.before[range.first]) {
  const auto add_results = [&](size_t step) {
    for (const ValueId id : graph.program.nodes[step].outputs) whole_bytes_ += graph.memory.own_bytes(id);
  };
  for (const std::vector<size_t>* steps : {&partition.before, &partition.after}) {
    for (const size_t step : *steps) {
      add_results(step);
      outside_nanoseconds_ += step_cost(graph, step).nanoseconds;
    }
  }
  for (size_t index = 0; index < partition.stages.size(); ++index) {
    const Stage& stage = partition.stages[index];
    const size_t step = partition.inside[index];
    StageCost& cost = stage_costs_.emplace_back();
    if (stage.result == Result::kView) continue;
    if (stage.result != Result::kLineBuffer) add_results(step);
    const Node& node = graph.program.nodes[step];
    const TilingGraph::TileAxis& tiled = *graph.axis_in(step, range.group);
    const auto element_bytes =
        static_cast<int64_t>(graph.program.values[rows_of(node, tiled.split).first].type.dtype.size());
    cost = {work_nanoseconds(graph, step), call_nanoseconds(graph, step),
            tiled.row_stride * element_bytes >= stage.row_bytes};
    // A view that has to copy inside the loop was free before, so its work has not been counted yet.
    if (graph.is_view(step))
      cost.nanoseconds = 2 * static_cast<double>(stage.row_bytes * stage.extent) /
                         costs_of(graph, step).moved_bytes_per_nanosecond;
    // Each tile passes over the stage's fixed scratch three times: to write it, read it and combine it.
    double reread_bytes = 3 * static_cast<double>(stage.scratch_bytes);
    for (const Stage::Operand& operand : stage.operands) {
      if (!operand.window) reread_bytes += static_cast<double>(graph.tensors[operand.value].bytes);
      if (!graph.program.values[operand.value].type.constant || graph.operations[step].flops == 0) continue;
      cost.tiles_weights |= operand.window && tiled.row_stride == 1;
      if (!operand.window) cost.weight_bytes += graph.tensors[operand.value].bytes;
    }
    cost.nanoseconds_per_tile +=
        reread_bytes / costs_of(graph, step).reread_bytes_per_nanosecond / graph.threads;
  }
  overwrites_ = find_overwrites(graph, range, partition);
  std::erase_if(overwrites_, [&](const Overwrite& offer) {
    return !dies_in_loop(offer.value) || reads_other_view_of(graph, partition, offer.value);
  });
}

bool LoopCostModel::dies_in_loop(ValueId id) const {
  return !graph_.use_of(id).outlives(range_.end - 1) &&
         std::ranges::none_of(partition_.after,
                              [&](size_t step) { return std::ranges::count(graph_.reads(step), id) > 0; });
}

size_t LoopCostModel::overwritten_bytes(const std::function<bool(const Overwrite&)>& is_granted) const {
  size_t bytes = 0;
  std::vector<Overwrite> taken;
  for (const Overwrite& offer : overwrites_) {
    const auto clashes = [&](const Overwrite& other) {
      return other.writer == offer.writer || other.value == offer.value;
    };
    if (std::ranges::any_of(taken, clashes) || !is_granted(offer)) continue;
    taken.push_back(offer);
    const ValueId result = graph_.program.nodes[partition_.inside[offer.writer]].outputs[0];
    bytes += std::min(graph_.memory.own_bytes(result), graph_.memory.chunk_bytes(offer.value));
  }
  return bytes;
}

size_t LoopCostModel::least_bytes() const {
  return whole_bytes_ - overwritten_bytes([](const Overwrite&) { return true; });
}

std::optional<Cost> LoopCostModel::estimate(const TileSize& tile_size) const {
  const std::vector<StageTiming> timings = time_stages(partition_.stages, tile_size);
  double nanoseconds = outside_nanoseconds_;
  Rereads rereads;
  for (size_t index = 0; index < timings.size(); ++index) {
    const Stage& stage = partition_.stages[index];
    const StageTiming& timing = timings[index];
    const StageCost& cost = stage_costs_[index];
    if (stage.result == Result::kView) continue;
    if (cost.tiles_weights && timing.tile_rows % kWeightColumns != 0) return std::nullopt;
    const int64_t lead = timing.produced.after(-1);
    const auto tiles = static_cast<double>(divide_down(stage.extent - 1 - lead, timing.tile_rows) -
                                           divide_down(-lead, timing.tile_rows) + 1);
    const double turns = tiles * static_cast<double>(timing.produced.turns() * timing.tile_rows) /
                         static_cast<double>(timing.produced.per_round);
    const double slowdown =
        cost.is_outermost ? 1 : kStripSlowdown + 1 / static_cast<double>(timing.tile_rows);
    nanoseconds += cost.nanoseconds * slowdown + call_nanoseconds(graph_, partition_.inside[index]) +
                   (tiles - 1) * cost.nanoseconds_per_tile + turns * kIdleStageNanoseconds +
                   halo_nanoseconds(stage, timing, turns, costs_of(graph_, partition_.inside[index]));
    rereads.weight_bytes += cost.weight_bytes;
    rereads.total_bytes += (tiles - 1) * static_cast<double>(cost.weight_bytes);
  }
  const size_t overwritten =
      overwritten_bytes([&](const Overwrite& offer) { return is_safe(offer, partition_.stages, timings); });
  return Cost{whole_bytes_ - overwritten + scratch_bytes(partition_.stages, timings), nanoseconds, rereads};
}

}  // namespace inlay::plan
