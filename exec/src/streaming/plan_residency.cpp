// The window's size is tried from a ladder. At each size, the memory that is left goes to the weights whose
// streaming costs the most time for each of their bytes.

#include "inlay/exec/plan_residency.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "fixed_bytes.h"
#include "host_stream.h"
#include "inlay/core/accelerator.h"
#include "inlay/core/fail.h"
#include "inlay/exec/control.h"
#include "window_layout.h"

namespace inlay::exec {
namespace {

constexpr size_t kPage = 4096;
/// Measured: what describes a weight and its source, and what a packed one needs besides.
constexpr size_t kWeightBytes = 850;
constexpr size_t kPackingBytes = 600;
/// Even with memory to spare, a table of this size is looked up in its file if that costs such a share of a
/// run.
constexpr size_t kLeastLookedUpBytes = 1 << 20;
constexpr double kNegligibleTime = 0.005;
/// With a window of this size, reading is taken to cost twice as much, since it cannot run far ahead.
constexpr double kShortWindowBytes = 256 << 10;
/// A plan that is made during the run comes first, with room for its weights and this much more.
constexpr size_t kLatePlanBytes = 64 << 20;

std::string mebibytes(size_t bytes) {
  return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20));
}

double estimate_nanoseconds(const Schedule& schedule, int threads, const CpuBackend& cpu) {
  double nanoseconds = 1;
  for (const Step& step : schedule.steps) {
    if (!step.runs_kernel()) continue;
    const Abilities::Costs costs = abilities_of(step.comp_node, cpu).costs();
    nanoseconds +=
        costs.call_nanoseconds + (roughly(step.flops).value_or(0) / costs.flops_per_nanosecond +
                                  roughly(step.bytes).value_or(0) / costs.moved_bytes_per_nanosecond) /
                                     threads;
  }
  return nanoseconds;
}

/// Which weights stream through a window of what size, and what that takes.
struct Choice {
  std::vector<bool> is_streamed;
  size_t window = 0;
  size_t transfers = 0;
  size_t resident_bytes = 0;
  size_t reading_bytes = 0;
  /// With `reading_bytes`.
  size_t bookkeeping_bytes = 0;
  double nanoseconds = 0;
  /// By chunk.
  std::vector<double> weight_nanoseconds;

  size_t bytes() const { return window + resident_bytes + bookkeeping_bytes; }
};

}  // namespace

class ResidencyPlanner::Impl {
 public:
  Impl(const Plan& plan, const Surroundings& surroundings, const CpuBackend& cpu)
      : plan_(plan),
        device_(main_accelerator(plan.schedule)),
        around_(surroundings),
        use_(find_weight_use(plan, surroundings.origin == Surroundings::Origin::kToBeSaved, cpu)),
        fixed_(count_fixed_bytes(plan, surroundings.threads, device_)),
        nanoseconds_(estimate_nanoseconds(plan.schedule, surroundings.threads, cpu)) {
    for (const Arena& arena : plan.schedule.arenas)
      arena_bytes_ += !device_.valid() || share_memory(arena.comp_node, device_) ? arena.bytes : 0;
    if (const Accelerator* const accelerator = Accelerator::of(device_)) {
      // Nothing of the process lies there.
      around_ = {.code_bytes = accelerator->limits().own_bytes};
      largest_window_ = accelerator->limits().largest_buffer;
      return;
    }
    const size_t graphs_constants = around_.constants.total();
    for (WeightId id = 0; id < plan.sources.size(); ++id) {
      const Weight& weight = plan.schedule.weights[id];
      fixed_.tables += kWeightBytes + weight.name.size() + (weight.packing ? kPackingBytes : 0);
      if (!around_.is_saved()) around_.constants.add(*plan.sources[id].elements);
    }
    fixed_.tables += around_.constants.total() - graphs_constants;
    around_.graph_bytes += graphs_constants;
  }

  CompNode device() const { return device_; }
  size_t arena_bytes() const { return arena_bytes_; }

  std::optional<size_t> choose_limit(std::optional<size_t> of_process,
                                     std::optional<size_t> of_device) const {
    if (!device_.valid()) return of_process;
    if (of_process) {
      fail<Unsupported>(
          "a limit on the process cannot be kept with {}, whose driver takes what it likes; limit the "
          "device's "
          "memory instead",
          device_.to_string());
    }
    return std::min(of_device.value_or(SIZE_MAX), device_.device().traits().capacity.value_or(SIZE_MAX));
  }

  size_t base_bytes() const {
    return around_.code_bytes + around_.graph_bytes + fixed_.tables + fixed_.stacks + fixed_.inputs +
           fixed_.outputs + fixed_.shared + fixed_.state;
  }
  size_t least_bytes() const { return total(least()); }

  std::string describe_least() const {
    const Choice& choice = least();
    const auto part = [](size_t bytes, std::string_view what) {
      return bytes < 52'429 ? "" : fmt::format(", {} {}", mebibytes(bytes), what);
    };
    std::string text = (device_.valid() ? fmt::format("{} of arena", mebibytes(arena_bytes_))
                                        : fmt::format("{} of code", mebibytes(around_.code_bytes))) +
                       part(bookkeeping_bytes(choice) - choice.reading_bytes, "of bookkeeping") +
                       part(fixed_.state, "of state");
    if (starting_bytes() > running_bytes(choice) + fixed_.dynamic + fixed_.outputs)
      return text + part(fixed_.inputs, "of inputs") +
             part(starting_bytes(), around_.is_saved() ? "for loading the plan" : "for planning");
    text +=
        part(fixed_.inputs + fixed_.outputs, "of inputs and outputs") +
        part(device_.valid() ? 0 : arena_bytes_, "of arena") +
        part(fixed_.dynamic, "of tensors outside the plan") +
        part(choice.resident_bytes + fixed_.shared, "of resident weights") +
        part(choice.reading_bytes,
             around_.is_saved() ? "for reading weights" : "for preparing weights (a saved plan needs none)");
    const auto [window, step] = widest_step(use_.reads);
    if (choice.window == 0 || window == 0) return text;
    const Step& widest = plan_.schedule.steps[step];
    return text + part(choice.window, fmt::format("of window for the weights of {} '{}'",
                                                  plan_.schedule.label(widest), widest.name));
  }

  Residency fit(std::optional<size_t> limit) const {
    const Choice usual = evaluate(negligible_tables(), 0);
    if (!limit) return finish(usual, limit);
    const Choice& smallest = least();
    if (total(smallest) > *limit) {
      throw NotEnoughMemory(
          fmt::format(
              "no plan fits the memory limit of {} bytes{}: the least that will do is {} ({}), for {}{}",
              *limit, device_.valid() ? " on " + device_.to_string() : "", total(smallest),
              mebibytes(total(smallest)), describe_least(), describe_slowness(smallest)),
          total(smallest));
    }
    // Tensors without a bound get half of what could be spared, and cached plans a quarter at most.
    const size_t spare = *limit - base_bytes() - running_bytes(smallest) - fixed_.dynamic;
    size_t kept_free =
        (fixed_.is_bounded ? 0 : spare / 2) + std::min(around_.other_plans * fixed_.tables, spare / 4);
    if (const std::optional<size_t> late = late_weight_bytes(plan_.schedule))
      kept_free = std::max(kept_free, std::min(spare, *late + kLatePlanBytes));
    const size_t room = smallest.bytes() + spare - kept_free;
    if (usual.bytes() <= room && total(usual) <= *limit) return finish(usual, limit);
    Choice best = smallest;
    std::vector<size_t> windows = ladder();
    // Between two rungs, all of the room may be just enough for a loop to hold its weights.
    const size_t all_room = (smallest.window + spare - kept_free) / kPage * kPage;
    if (all_room < windows.back()) windows.push_back(all_room);
    for (const size_t window : windows) {
      std::optional<Choice> choice = fill(window, room);
      if (choice && choice->nanoseconds < best.nanoseconds && total(*choice) <= *limit)
        best = *std::move(choice);
    }
    return finish(best, limit);
  }

 private:
  double relative_time(const Choice& choice) const {
    return plan_.figures.trade_off.relative_time + choice.nanoseconds / nanoseconds_;
  }
  std::string describe_slowness(const Choice& choice) const {
    constexpr double kSlow = 3;
    if (relative_time(choice) < kSlow) return "";
    return fmt::format("; a run would then take an estimated {:.0f} times as long", relative_time(choice));
  }

  size_t running_bytes(const Choice& choice) const { return arena_bytes_ + choice.bytes(); }
  size_t total(const Choice& choice) const {
    // Outputs are allocated last, so starting has their room too.
    return base_bytes() - fixed_.outputs +
           std::max(starting_bytes(), running_bytes(choice) + fixed_.dynamic + fixed_.outputs);
  }
  /// What is needed only before the arenas and the weights take their memory.
  size_t starting_bytes() const {
    // A saved plan is read and verified in a copy. The planner is at its peak before most tables are made.
    return around_.is_saved() ? fixed_.tables / 4
                              : around_.planning_bytes - std::min(around_.planning_bytes, fixed_.tables / 2);
  }
  size_t bookkeeping_bytes(const Choice& choice) const {
    return around_.graph_bytes + fixed_.tables + fixed_.stacks + choice.bookkeeping_bytes;
  }

  /// The least window for these reads, and the step that sets it.
  static std::pair<size_t, size_t> widest_step(std::span<const WeightRead> reads) {
    std::pair<size_t, size_t> widest;
    for_each_step(reads, [&](std::span<const WeightRead> own) {
      if (least_window(own) > widest.first) widest = {least_window(own), own[0].step};
    });
    widest.first = (widest.first + kPage - 1) / kPage * kPage;
    return widest;
  }

  /// The sizes of the window that are tried. With 0, only tables can leave the memory.
  std::vector<size_t> ladder() const {
    size_t most = 16 << 20;
    for (const WeightCosts& costs : use_.costs) most = std::max(most, kPartsInWindow * costs.largest_part);
    for_each_step(use_.reads, [&](std::span<const WeightRead> own) {
      size_t held = 0;
      for (const WeightRead& read : own)
        held += read.access == Access::kOnDemand || read.access == Access::kWhole ? read.bytes + 64 : 0;
      most = std::max(most, held);
    });
    const size_t least = widest_step(use_.reads).first;
    std::vector<size_t> windows{0, least};
    for (size_t window = 64 << 10; window / 2 < most; window *= 2)
      windows.insert(windows.end(), {window, window / 2 * 3});
    std::erase_if(windows, [&](size_t window) { return window > largest_window_; });
    return windows;
  }

  /// All that can stream through this window.
  std::vector<bool> all_streamed(size_t window) const {
    std::vector<bool> is_streamed(use_.costs.size());
    for (const WeightRead& read : use_.reads) is_streamed[read.chunk] = true;
    for_each_step(use_.reads, [&](std::span<const WeightRead> own) {
      std::vector<WeightRead> left(own.begin(), own.end());
      while (least_window(left) > window) {
        const auto largest = std::ranges::max_element(
            left, {}, [](const WeightRead& read) { return least_window({&read, 1}); });
        is_streamed[largest->chunk] = false;
        left.erase(largest);
      }
    });
    return is_streamed;
  }

  std::vector<bool> negligible_tables() const {
    // A lookup makes the host wait for the device.
    if (device_.valid()) return std::vector<bool>(use_.costs.size());
    Choice tables = evaluate(all_streamed(0), 0);
    for (ChunkId id = 0; id < use_.costs.size(); ++id) {
      if (use_.costs[id].element_bytes < kLeastLookedUpBytes ||
          tables.weight_nanoseconds[id] > std::max(kNegligibleTime * nanoseconds_, touching_nanoseconds(id)))
        tables.is_streamed[id] = false;
    }
    return std::move(tables.is_streamed);
  }

  /// Of a thousandth of the table, for a model that does little but look up.
  double touching_nanoseconds(ChunkId id) const {
    return static_cast<double>(use_.costs[id].element_bytes) * kReadNanoseconds / 1000;
  }

  std::vector<WeightRead> reads_of(const std::vector<bool>& is_streamed) const {
    std::vector<WeightRead> reads;
    std::ranges::copy_if(use_.reads, std::back_inserter(reads),
                         [&](const WeightRead& read) { return is_streamed[read.chunk]; });
    return reads;
  }

  Choice evaluate(std::vector<bool> is_streamed, size_t window) const {
    Choice choice{std::move(is_streamed), window};
    choice.weight_nanoseconds.resize(use_.costs.size());
    const double exposure = window == 0 ? 1 : 1 + kShortWindowBytes / static_cast<double>(window);
    for_each_step(reads_of(choice.is_streamed), [&](std::span<const WeightRead> reads) {
      const StepLayout layout = lay_out_step(plan_, use_, reads, window);
      choice.transfers += layout.transfers;
      for (size_t i = 0; i < reads.size(); ++i) {
        choice.weight_nanoseconds[reads[i].chunk] += layout.nanoseconds[i];
        choice.nanoseconds += layout.nanoseconds[i] * exposure;
      }
    });
    size_t loading = 0;
    size_t streaming = 0;
    bool needs_staging = false;
    for (ChunkId id = 0; id < use_.costs.size(); ++id) {
      const WeightCosts& costs = use_.costs[id];
      // Whichever weights stay, so that making one resident never needs more than its own bytes.
      loading = std::max(loading, costs.loading_bytes);
      if (!choice.is_streamed[id]) {
        choice.resident_bytes += costs.resident_bytes;
        continue;
      }
      streaming = std::max(streaming, costs.streaming_bytes);
      needs_staging = needs_staging || costs.needs_staging;
    }
    if (device_.valid()) return choice;
    // The calling thread and the reader have a heap each.
    choice.reading_bytes = std::max(loading, streaming) + (window > 0 ? streaming : 0) +
                           (needs_staging ? HostStream::staging_bytes(around_.threads) : 0);
    choice.bookkeeping_bytes =
        choice.reading_bytes + choice.transfers * (sizeof(Transfer) + HostStream::kBytesPerTransfer);
    return choice;
  }

  const Choice& least() const {
    if (least_) return *least_;
    Choice best = evaluate(std::vector<bool>(use_.costs.size()), 0);
    for (const size_t window : ladder()) {
      if (window >= best.bytes()) continue;
      Choice choice = evaluate(all_streamed(window), window);
      if (choice.bytes() < best.bytes()) best = std::move(choice);
    }
    return least_.emplace(std::move(best));
  }

  std::optional<Choice> fill(size_t window, size_t room) const {
    if (window > room) return std::nullopt;
    Choice choice = evaluate(all_streamed(window), window);
    if (choice.bytes() > room) return std::nullopt;
    std::vector<ChunkId> order;
    for (ChunkId id = 0; id < use_.costs.size(); ++id) {
      if (choice.is_streamed[id]) order.push_back(id);
    }
    std::ranges::stable_sort(order, std::greater(), [&](ChunkId id) {
      return choice.weight_nanoseconds[id] / static_cast<double>(use_.costs[id].resident_bytes);
    });
    const std::vector<bool> stays_out = negligible_tables();
    size_t left = room - choice.bytes();
    for (const ChunkId id : order) {
      if (stays_out[id] || use_.costs[id].resident_bytes > left) continue;
      left -= use_.costs[id].resident_bytes;
      choice.is_streamed[id] = false;
    }
    Choice filled = evaluate(std::move(choice.is_streamed), window);
    return filled.bytes() <= room ? std::optional(std::move(filled)) : std::nullopt;
  }

  Residency finish(Choice choice, std::optional<size_t> limit) const {
    const std::vector<WeightRead> reads = reads_of(choice.is_streamed);
    Residency residency{.transfers = list_transfers(plan_, use_, reads, choice.window),
                        .table_bytes = fixed_.tables,
                        .limit = limit};
    std::vector<bool> has_transfers(use_.costs.size());
    size_t used = 0;
    for (const Transfer& transfer : residency.transfers) {
      used = std::max(used, (transfer.offset + transfer.bytes + kPage - 1) / kPage * kPage);
      const Step& step = plan_.schedule.steps[transfer.step];
      if (transfer.access != Access::kLookup)
        has_transfers[plan_.schedule.values[step.inputs[transfer.input]].chunk] = true;
    }
    choice.window = used;
    residency.planned_bytes = base_bytes() + running_bytes(choice);
    if (limit) residency.cache_bytes = (*limit - total(choice)) / (fixed_.is_bounded ? 1 : 3);
    PlanSummary::Process& process = residency.process;
    process = {.bytes = fixed_.is_bounded ? std::optional(total(choice)) : std::nullopt,
               .code_bytes = around_.code_bytes,
               .bookkeeping_bytes = bookkeeping_bytes(choice),
               .arena_bytes = plan_.arena_bytes(),
               .window_bytes = used,
               .dynamic_bytes = fixed_.dynamic,
               .starting_bytes = starting_bytes(),
               .resident_weight_bytes = fixed_.shared,
               .relative_time = relative_time(choice)};
    if (device_.valid()) {
      process.device = device_;
      process.device_bytes = std::exchange(process.bytes, std::nullopt);
      process.code_bytes = 0;
      residency.limit.reset();
    }
    std::vector<bool> is_counted(plan_.sources.size());
    for (ChunkId id = 0; id < use_.costs.size(); ++id) {
      const std::optional<WeightId> weight = plan_.weight_in(id);
      if (!weight || is_counted[*weight]) continue;
      is_counted[*weight] = true;
      (has_transfers[id]        ? process.streamed_weight_bytes
       : choice.is_streamed[id] ? process.looked_up_weight_bytes
                                : process.resident_weight_bytes) += use_.costs[id].element_bytes;
    }
    if (!reads.empty()) residency.is_streamed = std::move(choice.is_streamed);
    return residency;
  }

  const Plan& plan_;
  CompNode device_;
  /// Of the arenas that count.
  size_t arena_bytes_ = 0;
  size_t largest_window_ = SIZE_MAX;
  Surroundings around_;
  WeightUse use_;
  FixedBytes fixed_;
  /// The estimated time of a run with all weights resident.
  double nanoseconds_;
  /// A plan without a limit never needs it.
  mutable std::optional<Choice> least_;
};

ResidencyPlanner::ResidencyPlanner(const Plan& plan, const Surroundings& surroundings, const CpuBackend& cpu)
    : impl_(std::make_unique<const Impl>(plan, surroundings, cpu)) {}
ResidencyPlanner::ResidencyPlanner(ResidencyPlanner&&) noexcept = default;
ResidencyPlanner::~ResidencyPlanner() = default;

CompNode ResidencyPlanner::device() const { return impl_->device(); }
std::optional<size_t> ResidencyPlanner::choose_limit(std::optional<size_t> of_process,
                                                     std::optional<size_t> of_device) const {
  return impl_->choose_limit(of_process, of_device);
}
size_t ResidencyPlanner::arena_bytes() const { return impl_->arena_bytes(); }
size_t ResidencyPlanner::base_bytes() const { return impl_->base_bytes(); }
size_t ResidencyPlanner::least_bytes() const { return impl_->least_bytes(); }
Residency ResidencyPlanner::fit(std::optional<size_t> limit) const { return impl_->fit(limit); }

}  // namespace inlay::exec
