// The search's sizes are estimates, so each tiling is judged by the plan that it really gives.

#include "fit_budget.h"

#include <algorithm>

#include "inlay/core/fail.h"
#include "passes.h"
#include "search_variants.h"

namespace inlay::plan {
namespace {

/// What `lean` may cost, by the estimate.
constexpr double kLeanTime = 1.1;
constexpr size_t kLeanTrials = 2;
/// A tiling may fit a budget although its estimate is this many times as much.
constexpr double kEstimateSlack = 1.15;

std::string describe_peak(const PlanSummary& summary) {
  const PlanSummary::Arena& arena = *std::ranges::max_element(summary.arenas, {}, &PlanSummary::Arena::bytes);
  const PlanSummary::Step& step = summary.steps[arena.peak_step];
  const PlanSummary::Chunk& largest =
      *std::ranges::max_element(arena.chunks, {}, [&](const PlanSummary::Chunk& chunk) {
        return chunk.first_step <= arena.peak_step && arena.peak_step < chunk.end_step ? chunk.size : 0;
      });
  // A loop's scratch lists its largest range next.
  const bool holds_pieces =
      largest.vars.back().kind == PlanSummary::Var::Kind::kRows && largest.vars.size() > 1;
  return fmt::format("{} '{}', where '{}' takes the most", step.op, step.name,
                     largest.vars[holds_pieces ? 1 : 0].name);
}

class Chooser {
 public:
  Chooser(Draft plain, const GraphOptions& options, WeightCache& cache, const LayOut& lay_out)
      : options_(options),
        cache_(cache),
        lay_out_(lay_out),
        plain_(std::move(plain)),
        tilings_(search_variants(plain_, options, cache)),
        trade_offs_(tilings_.size() + 1) {
    tilings_.insert(tilings_.begin(), Tiling());
    trade_offs_[kPlain] = plain_.figures.trade_off;
  }

  Draft run() && {
    std::vector<PlanSummary::TradeOff> sweep =
        options_.sweep ? list_trade_offs() : std::vector<PlanSummary::TradeOff>();
    size_t choice = options_.lean ? choose_lean() : kPlain;
    if (options_.memory_budget && bytes_of(choice) > *options_.memory_budget)
      choice = choose_within(*options_.memory_budget);
    Draft& chosen = draft(choice);
    chosen.figures.sweep = std::move(sweep);
    return std::move(chosen);
  }

 private:
  static constexpr size_t kPlain = 0;

  /// Valid until the next call: drafts are large, so only the last is kept.
  Draft& draft(size_t index) {
    if (index == kPlain) return plain_;
    if (index == last_index_) return last_;
    last_ = lay_out_tiling(tilings_[index], plain_, options_, lay_out_);
    last_index_ = index;
    return last_;
  }

  const PlanSummary::TradeOff& trade_off(size_t index) {
    if (!trade_offs_[index]) trade_offs_[index] = draft(index).figures.trade_off;
    return *trade_offs_[index];
  }
  size_t bytes_of(size_t index) { return trade_off(index).arena_bytes; }

  size_t choose_lean() {
    size_t last = kPlain;
    while (last + 1 < tilings_.size() && tilings_[last + 1].relative_time <= kLeanTime) ++last;
    size_t best = kPlain;
    for (size_t index = last - std::min(last, kLeanTrials - 1); index <= last; ++index) {
      if (bytes_of(index) < bytes_of(best)) best = index;
    }
    return best;
  }

  size_t choose_within(size_t budget) {
    for (size_t index = 1; index < tilings_.size(); ++index) {
      const bool may_fit =
          static_cast<double>(tilings_[index].bytes) <= kEstimateSlack * static_cast<double>(budget);
      if (may_fit && bytes_of(index) <= budget) return index;
    }
    // Before a refusal every tiling is tried, so that the size in it is one that a second request will get.
    size_t smallest = kPlain;
    for (size_t index = 1; index < tilings_.size(); ++index) {
      if (bytes_of(index) <= budget) return index;
      if (bytes_of(index) < bytes_of(smallest)) smallest = index;
    }
    throw NotEnoughMemory(
        fmt::format("no plan fits the budget of {} bytes: the smallest that was found needs {}, at {}",
                    budget, bytes_of(smallest),
                    describe_peak(exec::summarize(lower(draft(smallest), cache_).plan))),
        bytes_of(smallest));
  }

  std::vector<PlanSummary::TradeOff> list_trade_offs() {
    std::vector<PlanSummary::TradeOff> listed;
    for (size_t index = 0; index < tilings_.size(); ++index) {
      if (listed.empty() || bytes_of(index) < listed.back().arena_bytes) listed.push_back(trade_off(index));
    }
    return listed;
  }

  const GraphOptions& options_;
  WeightCache& cache_;
  const LayOut& lay_out_;
  Draft plain_;
  /// Tiling 0 stands for the untiled draft.
  std::vector<Tiling> tilings_;
  std::vector<std::optional<PlanSummary::TradeOff>> trade_offs_;
  Draft last_;
  HeapCharge charge_{2 * footprint(plain_.program)};
  size_t last_index_ = kPlain;
};

}  // namespace

Draft lay_out_tiling(const Tiling& tiling, const Draft& plain, const GraphOptions& options,
                     const LayOut& lay_out) {
  Draft draft = lay_out(build_loops(*tiling.graph, tiling.loops, options.bound_method));
  exec::PlanFigures& figures = draft.figures;
  // What planning saves is measured from whole tensors.
  figures.no_reuse_bytes = plain.figures.no_reuse_bytes;
  figures.estimate.unplanned = plain.figures.estimate.unplanned;
  figures.trade_off = {figures.trade_off.arena_bytes, tiling.relative_time, tiling.count_loops(),
                       tiling.count_rematerialised()};
  return draft;
}

bool is_over_budget(const Draft& draft, const GraphOptions& options) {
  return options.memory_budget && draft.figures.trade_off.arena_bytes > *options.memory_budget;
}

Draft fit_budget(Draft plain, const GraphOptions& options, WeightCache& cache, const LayOut& lay_out) {
  if (!is_over_budget(plain, options) && !options.lean && !options.sweep) return plain;
  return Chooser(std::move(plain), options, cache, lay_out).run();
}

}  // namespace inlay::plan
