#include "advice.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/progress.h"
#include "inlay/core/error.h"
#include "inlay/exec/dim_rule.h"
#include "inlay/report/wording.h"

namespace inlay::cli {
namespace {

/// Beyond this, further plans would keep the user waiting for much longer than the first did.
constexpr size_t kMostSteps = 5000;
constexpr size_t kMostDims = 4;

/// A flag that the user could give.
struct Change {
  std::string flag;
  GraphOptions options;
};

/// The largest dims, each at half its value or bound.
std::vector<Change> halved_dims(const GraphOptions& options) {
  std::vector<std::pair<std::string, int64_t>> dims(options.fixed_dims.begin(), options.fixed_dims.end());
  dims.insert(dims.end(), options.max_dims.begin(), options.max_dims.end());
  std::ranges::stable_sort(dims, std::greater(), [](const auto& dim) { return dim.second; });
  std::vector<Change> changes;
  for (const auto& [name, value] : dims) {
    if (value < 2 || changes.size() == kMostDims) break;
    const bool is_fixed = options.fixed_dims.contains(name);
    const exec::DimRule rule(name, options);
    const int64_t half = value / 2 - value / 2 % rule.multiple();
    if (half == 0 || !rule.allows(half)) continue;
    Change change{fmt::format("{} {}={}", is_fixed ? "--dim" : "--max", name, half), options};
    (is_fixed ? change.options.fixed_dims : change.options.max_dims)[name] = half;
    changes.push_back(std::move(change));
  }
  return changes;
}

std::vector<Change> changes_to_try(GraphOptions options) {
  options.sweep = false;
  std::vector<Change> changes = {{"--lean", options}};
  changes.back().options.lean = true;
  std::ranges::move(halved_dims(options), std::back_inserter(changes));
  return changes;
}

/// Absent unless the change saves a twentieth or more.
std::optional<std::string> try_change(const Change& change, const LoadedModel& loaded,
                                      const PlanSummary& plan) try {
  const PlanSummary changed = loaded.compile(change.options).summary();
  // A smaller dim also shrinks the state, which is often far larger than the arena.
  const bool counts_state = changed.state_bytes != plan.state_bytes;
  const size_t before = plan.arena_bytes + (counts_state ? plan.state_bytes : 0);
  const size_t after = changed.arena_bytes + (counts_state ? changed.state_bytes : 0);
  const double share = static_cast<double>(after) / static_cast<double>(before);
  if (before == 0 || share > 0.95) return std::nullopt;
  return fmt::format("{} would need {}{} ({:.0f}%){}.", change.flag, report::rounded_bytes(after),
                     counts_state ? " of arena and state" : "", 100 * share,
                     change.options.lean ? fmt::format(", in an estimated {:.2f} times the time",
                                                       changed.trade_off.relative_time)
                                         : "");
} catch (const InternalError& error) {
  // The plan that was asked for is sound all the same.
  return fmt::format("{} meets a bug in inlay: {}", change.flag, error.what());
} catch (const Error&) {
  // Not every size suits a model.
  return std::nullopt;
}

std::vector<std::string> advise_on_arena(const LoadedModel& loaded, const PlanSummary& plan) {
  const GraphOptions& options = loaded.options;
  if (plan.arena_bytes + plan.state_bytes == 0 || !options.seq_opt.enable_mem_reuse_alloc) return {};
  std::vector<std::string> advice;
  // Someone who gives a budget has chosen, and each further plan would be a search.
  if (!options.lean && !options.memory_budget && !options.memory_limit && !options.device_memory_limit) {
    if (plan.steps.size() > kMostSteps)
      return {"--lean may find a smaller plan; it was not tried on so many steps."};
    Progress progress("");
    for (const Change& change : changes_to_try(options)) {
      progress.show(change.options.lean ? "trying --lean" : "trying other sizes");
      if (auto sentence = try_change(change, loaded, plan)) advice.push_back(*std::move(sentence));
    }
  }
  if (!options.sweep)
    advice.push_back(
        fmt::format("--sweep lists the sizes that {} and --budget can reach, and what they cost in time.",
                    plan.process.device.valid() ? "--device-memory" : "--memory"));
  return advice;
}

/// What streaming most of the weights would give, if they are a good part of the process.
std::optional<std::string> advise_on_weights(const LoadedModel& loaded, const PlanSummary& plan) try {
  constexpr size_t kMebibyte = 1 << 20;
  constexpr size_t kWindowBytes = 8 * kMebibyte;
  const PlanSummary::Process& process = plan.process;
  if (loaded.options.memory_limit || !process.bytes || plan.steps.size() > kMostSteps ||
      process.resident_weight_bytes < std::max(2 * kWindowBytes, *process.bytes / 10))
    return std::nullopt;
  const Progress progress("trying --memory");
  GraphOptions options = loaded.options;
  options.sweep = false;
  options.memory_limit =
      (*process.bytes - process.resident_weight_bytes + kWindowBytes) / kMebibyte * kMebibyte;
  const PlanSummary::Process limited = loaded.compile(options).summary().process;
  return fmt::format("--memory {}MiB would stream {} of weights, in an estimated {:.2f} times the time.",
                     *options.memory_limit / kMebibyte, report::rounded_bytes(limited.streamed_weight_bytes),
                     limited.relative_time);
} catch (const NotEnoughMemory&) {
  return std::nullopt;
}

/// The earliest is the cause, as a rule: the shapes of the others follow from it.
std::string blame_dynamic_tensor(const PlanSummary& plan) {
  const auto& [var, reason] = *std::ranges::min_element(
      plan.dynamic_tensors, {}, [](const PlanSummary::DynamicTensor& tensor) { return tensor.var.step; });
  return fmt::format(
      "'{}' (step {}, {}) is the first tensor outside the plan: {}. With a fixed or bounded size, it could "
      "be planned.",
      var.name, var.step, plan.steps.at(var.step).op, reason);
}

}  // namespace

std::vector<std::string> advise(const std::optional<LoadedModel>& loaded, const PlanSummary& plan) {
  std::vector<std::string> advice = loaded ? advise_on_arena(*loaded, plan) : std::vector<std::string>();
  if (const auto sentence = loaded ? advise_on_weights(*loaded, plan) : std::nullopt)
    advice.insert(advice.begin(), *sentence);
  if (!plan.dynamic_tensors.empty()) advice.push_back(blame_dynamic_tensor(plan));
  return advice;
}

}  // namespace inlay::cli
