#include "peak.h"

#include <algorithm>

namespace inlay::report {
namespace {

const PlanSummary::Var* latest_var(const PlanSummary::Chunk& chunk, size_t step) {
  const PlanSummary::Var* latest = &chunk.vars.at(0);
  for (const PlanSummary::Var& var : chunk.vars) {
    if (var.step > latest->step && var.step <= step) latest = &var;
  }
  return latest;
}

}  // namespace

std::vector<LiveTensor> alive_at_peak(const PlanSummary::Arena& arena) {
  std::vector<LiveTensor> alive;
  for (const PlanSummary::Chunk& chunk : arena.chunks) {
    if (chunk.size > 0 && chunk.first_step <= arena.peak_step && arena.peak_step < chunk.end_step) {
      alive.push_back({latest_var(chunk, arena.peak_step), chunk.size});
    }
  }
  std::ranges::stable_sort(alive, std::ranges::greater(), &LiveTensor::bytes);
  return alive;
}

}  // namespace inlay::report
