// A smaller arena leaves more room for weights, but its loops read the streamed ones again in every turn. The
// search estimates both; the tilings that look best are then lowered, and judged by their true sizes.

#include "fit_memory.h"

#include <algorithm>
#include <map>

#include <set>
#include "heap_charge.h"
#include "inlay/core/accelerator.h"
#include "inlay/core/allocation_meter.h"
#include "inlay/core/error.h"
#include "inlay/core/program_text.h"
#include "inlay/exec/control.h"
#include "passes.h"
#include "search_variants.h"

namespace inlay::plan {
namespace {

using exec::Residency;
using exec::ResidencyPlanner;

/// Tiling may change rounding, so it must save at least this share of the time.
constexpr double kLeastGain = 0.03;
/// How many tilings that fit are compared, and how many are tried for them or for the least size.
constexpr size_t kComparedTilings = 3;
constexpr size_t kMostTrials = 10;
/// A tiling may fit although its estimate is this many times as much.
constexpr double kEstimateSlack = 1.15;
/// Less than this is left in the heap after planning, and the allowance for code covers it.
constexpr size_t kLeastTrimmedBytes = 256 << 10;
/// The arena takes one of so many parts of the room, if plans that are made during the run need the others.
constexpr size_t kPartsOfTheRoom = 4;
/// Each limit of a sweep is this share of the one before, above the least.
constexpr double kSweepSpacing = 0.6;

/// In footprints of the program: the least that a search takes, and a size that it hardly ever passes.
constexpr size_t kLeastSearchFootprints = 8;
constexpr size_t kMostSearchFootprints = 32;
/// The plans that are held while one more is laid out: the first, the best so far and the last.
constexpr size_t kHeldPlans = 3;

/// A lowered plan, which has no residency yet.
struct Option {
  Option(const Draft& draft, const exec::Surroundings& around, WeightCache& cache, bool keeps_text)
      : compiled(lower(draft, cache)),
        weights(compiled.plan, around, *draft.program.cpu),
        text(keeps_text ? to_text(draft.program) : "") {}

  CompiledPlan compiled;
  ResidencyPlanner weights;
  std::string text;
};

struct Choice {
  std::shared_ptr<Option> option;
  Residency residency;

  double time() const { return residency.process.relative_time; }
};

class Chooser {
 public:
  Chooser(Draft plain, const GraphOptions& options, const Host& host, WeightCache& cache,
          const LayOut& lay_out)
      : plain_(std::move(plain)),
        options_(options),
        host_(host),
        cache_(cache),
        lay_out_(lay_out),
        searching_(host.surroundings) {}

  CompiledPlan run() && {
    first_ = make_first();
    std::vector<PlanSummary::Process> sweep =
        options_.sweep ? list_limits() : std::vector<PlanSummary::Process>();
    Choice choice = choose(first_->weights.choose_limit(options_.memory_limit, options_.device_memory_limit));
    choice.residency.device_limit = options_.device_memory_limit;
    if (options_.after_pass) options_.after_pass("fit_budget", choice.option->text);
    std::vector<PlanSummary::TradeOff> arenas = std::move(first_->compiled.plan.figures.sweep);
    CompiledPlan chosen = std::move(choice.option->compiled);
    chosen.plan.residency = std::move(choice.residency);
    chosen.plan.figures.sweep = std::move(arenas);
    chosen.plan.figures.memory_sweep = std::move(sweep);
    return chosen;
  }

 private:
  std::shared_ptr<Option> make_option(const Draft& draft, bool needs_search) const {
    return std::make_shared<Option>(draft, needs_search ? searching_ : host_.surroundings, cache_,
                                    bool(options_.after_pass));
  }

  /// Counts the searches so far, and `later_bytes` on top of what they still hold.
  void count_search(size_t later_bytes) {
    const size_t peak = std::max(HeapCharge::take_peak(), HeapCharge::total() + later_bytes) - others_bytes_;
    searching_.planning_bytes = std::max(searching_.planning_bytes, peak);
  }

  /// Whether a search of about that size would leave the process within `bytes`.
  bool has_room_to_search(size_t footprints, size_t bytes) const {
    return searching_.is_saved() || first_->weights.device().valid() ||
           first_->weights.base_bytes() + 2 * kTrialOrderSearchBytes + footprints * charge_.bytes() <= bytes;
  }

  void make_room() const {
    if (host_.make_room) host_.make_room();
  }

  /// The plan that there would be without a limit.
  std::shared_ptr<Option> make_first() {
    const bool searches = options_.lean || is_over_budget(plain_, options_);
    if (!searches && !options_.sweep) return make_option(plain_, false);
    make_room();
    const bool needs_plain = options_.memory_limit || options_.sweep ||
                             std::ranges::any_of(plain_.arenas, Accelerator::of, &exec::Arena::comp_node);
    const Draft chosen = fit_budget(needs_plain ? plain_ : std::move(plain_), options_, cache_, lay_out_);
    // The memory of a sweep is no part of any plan's.
    if (searches) count_search(0);
    HeapCharge::take_peak();
    return make_option(chosen, searches);
  }

  const std::vector<Tiling>& tilings(bool is_flat = false) {
    if (tilings_) return *tilings_;
    make_room();
    const double byte_time = searching_.is_saved() ? exec::kReadNanoseconds : exec::kPackNanoseconds;
    tilings_ = is_flat ? search_flat_tilings(make_tiling_graph(plain_, options_), byte_time)
                       : search_variants(plain_, options_, cache_, byte_time);
    // Which tilings are tried depends on the limit, so what they take is counted by its bound.
    count_search((kHeldPlans + kFootprintsOfALayOut) * charge_.bytes() + kTrialOrderSearchBytes);
    return *tilings_;
  }

  /// Null if it is over the budget. Plans are large, so only a sweep keeps them.
  std::shared_ptr<Option> option_for(size_t tiling) {
    if (const auto known = options_by_tiling_.find(tiling); known != options_by_tiling_.end())
      return known->second;
    const Draft draft = lay_out_tiling(tilings()[tiling], plain_, options_, lay_out_);
    std::shared_ptr<Option> option = is_over_budget(draft, options_) ? nullptr : make_option(draft, true);
    if (options_.sweep) options_by_tiling_[tiling] = option;
    return option;
  }

  Choice choose(std::optional<size_t> limit) {
    if (!limit) return {first_, first_->weights.fit(limit)};
    if (exec::late_weight_bytes(first_->compiled.plan.schedule)) {
      if (std::optional<Choice> modest = leave_room_for_late_plans(*limit)) return *std::move(modest);
    }
    if (first_->weights.least_bytes() > *limit) {
      if (std::optional<Choice> quick = host_.is_in_a_hurry ? quick_tiling(*limit) : std::nullopt)
        return *std::move(quick);
      std::optional<Choice> best =
          has_room_to_search(kLeastSearchFootprints, *limit) ? fastest_tiling(*limit) : std::nullopt;
      if (best) return *std::move(best);
      const std::shared_ptr<Option> smallest = find_smallest();
      return {smallest, smallest->weights.fit(limit)};
    }
    Choice untiled{first_, first_->weights.fit(limit)};
    const size_t arena = first_->weights.arena_bytes();
    const double goal = untiled.time() * (1 - kLeastGain);
    // No tiling can do better than one that needs no arena and no time.
    if (options_.lean || host_.is_in_a_hurry || !has_room_to_search(kMostSearchFootprints, *limit) ||
        *limit > SIZE_MAX - arena || first_->weights.fit(*limit + arena).process.relative_time >= goal)
      return untiled;
    if (std::optional<Choice> tiled = fastest_tiling(*limit); tiled && tiled->time() < goal)
      return *std::move(tiled);
    // The search was in vain, but its memory counts.
    const ResidencyPlanner searched(first_->compiled.plan, searching_, *plain_.program.cpu);
    return {first_, searched.fit(limit)};
  }

  /// The plans that the run will make cannot say yet what they need, so this one keeps its arena to a share
  /// of the room, as far as it can. Absent if it need not tile for that, or has no room to search.
  std::optional<Choice> leave_room_for_late_plans(size_t limit) {
    const size_t room = limit - std::min(limit, first_->weights.base_bytes());
    if (first_->compiled.plan.arena_bytes() <= room / kPartsOfTheRoom ||
        !has_room_to_search(kLeastSearchFootprints, limit))
      return std::nullopt;
    const auto fits = std::ranges::find_if(
        tilings(), [&](const Tiling& tiling) { return tiling.bytes <= room / kPartsOfTheRoom; });
    std::shared_ptr<Option> option =
        fits == tilings().end() ? nullptr : option_for(static_cast<size_t>(fits - tilings().begin()));
    if (!option && !tilings().empty()) option = option_for(tilings().size() - 1);
    if (!option || option->weights.least_bytes() > limit) return std::nullopt;
    return Choice{option, option->weights.fit(limit)};
  }

  /// Absent unless plain loops fit the limit in a fair time.
  std::optional<Choice> quick_tiling(size_t limit) {
    constexpr double kFairTime = 2;
    if (tilings_ || !has_room_to_search(kLeastSearchFootprints, limit)) return std::nullopt;
    tilings(/*is_flat=*/true);
    std::optional<Choice> best = fastest_tiling(limit);
    tilings_.reset();
    return best && best->time() < kFairTime ? best : std::nullopt;
  }

  std::optional<Choice> fastest_tiling(size_t limit) {
    // What a byte that the arena gives up saves, if it goes to a weight.
    const PlanSummary::Process resident = first_->weights.fit(std::nullopt).process;
    const PlanSummary::Process streamed = first_->weights.fit(first_->weights.least_bytes()).process;
    const auto weight_bytes = static_cast<double>(streamed.streamed_weight_bytes);
    const double byte_time = (streamed.relative_time - resident.relative_time) / std::max(weight_bytes, 1.0);
    const auto room = static_cast<double>(limit - first_->weights.base_bytes()) -
                      static_cast<double>(first_->weights.least_bytes() - first_->weights.base_bytes() -
                                          first_->weights.arena_bytes());

    std::multimap<double, size_t> by_time;
    for (size_t index = 0; index < tilings().size(); ++index) {
      const Tiling& tiling = tilings()[index];
      const auto bytes = static_cast<double>(tiling.bytes);
      if (bytes > kEstimateSlack * room + static_cast<double>(streamed.window_bytes)) continue;
      const double spare = std::max(room - bytes, 0.0);
      double read_bytes = std::max(weight_bytes - spare, 0.0);
      for (const Rereads& loop : tiling.rereads) read_bytes += loop.beyond(spare);
      by_time.emplace(tiling.relative_time + byte_time * read_bytes, index);
    }
    return best_of(by_time, limit);
  }

  /// Tries the tilings with the best estimates, and then goes on from the best for as long as that pays.
  std::optional<Choice> best_of(const std::multimap<double, size_t>& by_time, size_t limit) {
    std::optional<Choice> best;
    size_t best_index = 0;
    std::set<size_t> tried;
    size_t compared = 0;
    const auto improves = [&](size_t index) {
      if (index >= tilings().size() || tried.size() == 2 * kMostTrials || !tried.insert(index).second)
        return false;
      const std::shared_ptr<Option> option = option_for(index);
      if (!option || option->weights.least_bytes() > limit) return false;
      ++compared;
      Choice choice{option, option->weights.fit(limit)};
      if (best && choice.time() >= best->time()) return false;
      best = std::move(choice);
      best_index = index;
      return true;
    };
    for (const auto& [time, index] : by_time) {
      if (tried.size() == kMostTrials || compared == kComparedTilings) break;
      improves(index);
    }
    // The largest arena that fits has the fewest turns.
    size_t largest = best_index;
    for (const auto& [time, index] : by_time) largest = std::min(largest, index);
    for (const size_t before = compared; largest < best_index && compared == before; ++largest)
      improves(largest);
    while (best && (improves(best_index - 1) || improves(best_index + 1) || improves(best_index - 2))) {
    }
    return best;
  }

  /// It does not depend on the limit, so the size in a refusal is one that a second request will get.
  std::shared_ptr<Option> find_smallest() {
    std::shared_ptr<Option> smallest = first_;
    const size_t base = first_->weights.base_bytes();
    size_t trials = 0;
    size_t tried_bytes = 0;
    if (!has_room_to_search(kLeastSearchFootprints, first_->weights.least_bytes())) return smallest;
    for (size_t index = tilings().size(); index-- > 0 && trials < kMostTrials;) {
      const size_t bytes = tilings()[index].bytes;
      if (static_cast<double>(bytes) >
          kEstimateSlack * static_cast<double>(smallest->weights.least_bytes() - base))
        break;
      // The finest tilings have the largest tables, so after the first few the trials go on in strides.
      if (trials > kMostTrials / 3 && bytes < tried_bytes + tried_bytes / 3) continue;
      ++trials;
      tried_bytes = bytes;
      const std::shared_ptr<Option> option = option_for(index);
      if (option && option->weights.least_bytes() < smallest->weights.least_bytes()) smallest = option;
    }
    return smallest;
  }

  std::vector<PlanSummary::Process> list_limits() {
    std::vector<PlanSummary::Process> listed{first_->weights.fit(std::nullopt).process};
    const auto size_of = [](const PlanSummary::Process& process) {
      return process.device.valid() ? process.device_bytes : process.bytes;
    };
    const std::optional<size_t> most = size_of(listed[0]);
    if (!most) return {};
    const size_t least = find_smallest()->weights.least_bytes();
    for (size_t spare = *most - std::min(least, *most); spare > 0;) {
      spare = spare < least / 16 ? 0 : static_cast<size_t>(static_cast<double>(spare) * kSweepSpacing);
      const PlanSummary::Process process = choose(least + spare).residency.process;
      if (size_of(process) < size_of(listed.back())) listed.push_back(process);
    }
    return listed;
  }

  /// The charges of whoever has called the planner.
  size_t others_bytes_ = HeapCharge::total();
  Draft plain_;
  HeapCharge charge_{footprint(plain_.program)};
  const GraphOptions& options_;
  const Host& host_;
  WeightCache& cache_;
  const LayOut& lay_out_;
  /// The host's surroundings, if a search takes place in it.
  exec::Surroundings searching_;
  std::shared_ptr<Option> first_;
  /// From the largest to the smallest.
  std::optional<std::vector<Tiling>> tilings_;
  std::map<size_t, std::shared_ptr<Option>> options_by_tiling_;
};

}  // namespace

CompiledPlan fit_memory(Draft plain, const GraphOptions& options, const Host& host, WeightCache& cache,
                        const LayOut& lay_out) {
  CompiledPlan chosen = Chooser(std::move(plain), options, host, cache, lay_out).run();
  // The arenas and weights are to take the search's place.
  if (chosen.plan.residency.process.starting_bytes > kLeastTrimmedBytes) trim_heap();
  return chosen;
}

}  // namespace inlay::plan
