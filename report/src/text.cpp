#include <fmt/format.h>

#include <algorithm>

#include "inlay/report/report.h"
#include "inlay/report/wording.h"
#include "peak.h"
#include "process.h"
#include "trade_off.h"

namespace inlay::report {
namespace {

constexpr size_t kLongestList = 8;
constexpr size_t kLongestName = 72;

/// Exporters put what tells names apart at their end, so a long one loses its start.
std::string short_name(std::string_view name) {
  if (name.size() <= kLongestName) return printable(name);
  name.remove_prefix(name.size() - kLongestName);
  while (!name.empty() && (name.front() & 0xc0) == 0x80) name.remove_prefix(1);
  return "..." + printable(name);
}

std::string describe(const PlanSummary::Var& var) {
  return fmt::format("{}: {}", short_name(var.name), printable(var.type));
}

std::string size_row(std::string_view label, size_t bytes) {
  return fmt::format("{:<20}{:>11}  ({})\n", label, rounded_bytes(bytes), exact_bytes(bytes));
}

/// The first few items, one a line.
template <class Item, class Describe>
std::string short_list(const std::vector<Item>& items, const Describe& line) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), kLongestList); ++i) text += "    " + line(items[i]) + '\n';
  if (items.size() > kLongestList) text += fmt::format("    and {} more\n", items.size() - kLongestList);
  return text;
}

std::string gap_text(const PlanSummary::Arena& arena) {
  if (arena.bytes <= arena.lower_bound_bytes) return "  It is at the lower bound for this order of steps.\n";
  const size_t gap = arena.bytes - arena.lower_bound_bytes;
  return fmt::format("  It is {} ({:.2f}% of it) above the lower bound for this order of steps, {}.\n",
                     rounded_bytes(gap), 100 * static_cast<double>(gap) / static_cast<double>(arena.bytes),
                     rounded_bytes(arena.lower_bound_bytes));
}

std::string peak_text(const PlanSummary::Arena& arena, const std::vector<PlanSummary::Step>& steps) {
  const PlanSummary::Step& step = steps.at(arena.peak_step);
  return fmt::format("  Alive at the peak, step {} ({}: {}):\n", arena.peak_step, printable(step.op),
                     short_name(step.name)) +
         short_list(alive_at_peak(arena), [](const LiveTensor& tensor) {
           return fmt::format("{:>11}  {}", rounded_bytes(tensor.bytes), describe(*tensor.var));
         });
}

std::string arena_text(const PlanSummary::Arena& arena, const std::vector<PlanSummary::Step>& steps) {
  const std::string size = size_row("Arena on " + printable(arena.comp_node.to_string()), arena.bytes);
  return arena.bytes == 0 ? size : size + gap_text(arena) + peak_text(arena, steps);
}

std::string dynamic_text(const std::vector<PlanSummary::DynamicTensor>& tensors) {
  if (tensors.empty()) return "No tensor is allocated during a run.\n";
  return fmt::format("Allocated during each run, outside the plan: {}\n",
                     count_of(tensors.size(), "tensor")) +
         short_list(tensors, [](const PlanSummary::DynamicTensor& tensor) {
           return fmt::format("{}; {}", describe(tensor.var), printable(tensor.reason));
         });
}

std::string host_steps_text(const PlanSummary& plan) {
  if (plan.host_steps.empty()) return "No step computes on the host.\n";
  return fmt::format("On the host: {} of {}\n", plan.host_steps.size(), count_of(plan.steps.size(), "step")) +
         short_list(plan.host_steps, [&](const PlanSummary::HostStep& entry) {
           const PlanSummary::Step& step = plan.steps[entry.step];
           return fmt::format("step {} ({}: {}); {} {} of {}", entry.step, printable(step.op),
                              short_name(step.name), entry.copies, entry.copies == 1 ? "copy" : "copies",
                              rounded_bytes(entry.copied_bytes));
         });
}

std::string device_text(const PlanSummary::Process& process) {
  const std::string label = "All on " + printable(process.device.to_string());
  std::string text = process.device_bytes ? size_row(label, *process.device_bytes)
                                          : label + ": no bound, as a tensor has none.\n";
  if (process.window_bytes > 0)
    text += fmt::format("  {} of that are the window for weights.\n", rounded_bytes(process.window_bytes));
  if (const std::string streaming = describe_streaming(process); !streaming.empty())
    text += fmt::format("  {}.\n", streaming);
  return text + "Whole process: no bound, as the device's driver has none.\n";
}

std::string process_text(const PlanSummary& plan) {
  const PlanSummary::Process& process = plan.process;
  if (process.device.valid()) return device_text(process);
  std::string text = process.bytes ? size_row("Whole process", *process.bytes)
                                   : "Whole process: no bound, as a tensor has none. Besides such tensors:\n";
  for (const auto& [label, bytes] : parts_of(plan))
    text += fmt::format("    {:>11}  {}\n", rounded_bytes(bytes), label);
  if (process.starting_bytes >
      plan.io_bytes + process.arena_bytes + process.window_bytes + process.resident_weight_bytes)
    text += fmt::format("  Starting takes {}, before the arena and the weights take theirs.\n",
                        rounded_bytes(process.starting_bytes));
  const std::string streaming = describe_streaming(process);
  return streaming.empty() ? text : text + fmt::format("  {}.\n", streaming);
}

std::string estimate_rows(const MemoryEstimate& estimate) {
  const auto describe_allocations = [](const MemoryEstimate::Allocations& allocations) {
    return fmt::format("{} of {}", count_of(allocations.count, "allocation"), exact_bytes(allocations.bytes));
  };
  std::string text =
      fmt::format("  without planning: {}\n  with planning:    {}", describe_allocations(estimate.unplanned),
                  describe_allocations(estimate.planned));
  if (const auto percentage = estimate.percentage()) text += fmt::format(", or {:.1f}%", *percentage);
  return text + fmt::format("\n  of unknown size:  {}\n", count_of(estimate.unknown_count, "allocation"));
}

}  // namespace

std::string to_text(const PlanSummary& plan) {
  std::string text;
  for (const PlanSummary::Arena& arena : plan.arenas) text += arena_text(arena, plan.steps);
  if (plan.arenas.size() != 1) text += size_row("All arenas", plan.arena_bytes);
  if (is_traded(plan.trade_off)) text += fmt::format("  It takes {}.\n", describe(plan.trade_off));
  text += size_row("Without reuse", plan.no_reuse_bytes);
  text += size_row("Weights", plan.weight_bytes);
  text += size_row("Inputs and outputs", plan.io_bytes);
  if (plan.state_bytes > 0) text += size_row("State at capacity", plan.state_bytes);
  text += dynamic_text(plan.dynamic_tensors);
  if (has_device(plan)) text += host_steps_text(plan);
  text += process_text(plan);
  text += "Memory estimate:\n" + estimate_rows(plan.estimate);
  if (!plan.sweep.empty()) text += sweep_table(plan.sweep, plan.arena_bytes);
  if (!plan.memory_sweep.empty()) text += memory_sweep_table(plan);
  return text + fmt::format("Planned {} in {:.1f} ms.\n", count_of(plan.steps.size(), "step"), plan.plan_ms);
}

std::string to_text(const NamedEstimate& estimate) {
  return fmt::format("Memory estimate for {}:\n{}", printable(estimate.name),
                     estimate_rows(estimate.estimate));
}

std::string to_text(std::span<const NamedEstimate> estimates) {
  std::string text;
  for (const NamedEstimate& estimate : estimates) text += to_text(estimate);
  return text;
}

}  // namespace inlay::report
