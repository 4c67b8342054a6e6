#include "inlay/mem/pack.h"

#include "bounds.h"
#include "buffer_check.h"
#include "inlay/core/fail.h"
#include "solver.h"

namespace inlay::mem {
namespace {

void check_options(const PackOptions& options) {
  if (options.capacity.value_or(0) < 0) fail("the capacity {} is negative", *options.capacity);
  if (options.effort < 0) fail("the effort {} is negative", options.effort);
  if (options.threads < 1 || options.threads > PackOptions::kMostThreads) {
    fail("the number of threads is {}; it must be from 1 to {}", options.threads, PackOptions::kMostThreads);
  }
  if (options.timeout && !(options.timeout->count() >= 0)) {
    fail("the timeout is {} seconds; it must be 0 or more", options.timeout->count());
  }
}

Interrupt interrupt_for(const PackOptions& options) {
  using Clock = std::chrono::steady_clock;
  Interrupt interrupt{.stop = options.stop};
  if (options.timeout && *options.timeout < std::chrono::years(100)) {
    interrupt.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(*options.timeout);
  }
  return interrupt;
}

/// The hints as they stand, if they make a whole and valid placement.
Best hinted_placement(std::span<const Buffer> buffers) {
  Best hinted{.height = 0};
  for (const Buffer& buffer : buffers) {
    if (!buffer.offset && !buffer.hint) return {};
    hinted.offsets.push_back(buffer.offset ? *buffer.offset : *buffer.hint);
  }
  if (validate(buffers, hinted.offsets)) return {};
  for (size_t i = 0; i < buffers.size(); ++i)
    hinted.height = std::max(hinted.height, hinted.offsets[i] + buffers[i].size);
  return hinted;
}

Best find_placement(std::span<const Buffer> buffers, int64_t lower_bound, const PackOptions& options,
                    const Interrupt& interrupt) {
  Best best = hinted_placement(buffers);
  best.proved = lower_bound;
  const int64_t enough = options.minimize ? lower_bound : options.capacity.value_or(lower_bound);
  if (best.height < kUnbounded && best.height <= enough) return best;

  const Problem problem = make_problem(buffers);
  const Best solved = solve(problem, lower_bound, options, interrupt);
  Offsets offsets;
  for (const Buffer& buffer : buffers) offsets.push_back(buffer.offset.value_or(0));
  for (int i = 0; i < problem.size(); ++i) offsets[problem.items[i].source] = solved.offsets[i];
  best.offer(offsets, solved.height);
  best.proved = solved.proved;
  return best;
}

}  // namespace

std::string_view to_string(PackStatus status) {
  constexpr std::string_view kNames[] = {"optimal", "feasible", "infeasible", "timeout"};
  return kNames[static_cast<int>(status)];
}

Placement pack(std::span<const Buffer> buffers, const PackOptions& options) {
  check_options(options);
  const Interrupt interrupt = interrupt_for(options);
  Placement placement{.lower_bound = lower_bound(buffers), .status = PackStatus::kInfeasible};
  if (auto collision = explain_pin_collision(buffers)) {
    placement.reason = std::move(*collision);
    return placement;
  }
  Best best = find_placement(buffers, placement.lower_bound, options, interrupt);
  placement.offsets = std::move(best.offsets);
  placement.height = best.height;

  const int64_t capacity = options.capacity.value_or(kUnbounded);
  if (best.height <= capacity) {
    placement.status = best.height == best.proved ? PackStatus::kOptimal : PackStatus::kFeasible;
  } else if (placement.lower_bound > capacity) {
    placement.reason = explain_overflow(buffers, capacity);
  } else if (best.proved > capacity) {
    placement.reason = fmt::format(
        "no more than {} bytes are live at once, but every arrangement of them is taller than the capacity "
        "{}",
        placement.lower_bound, capacity);
  } else {
    placement.status = PackStatus::kTimeout;
    placement.reason =
        fmt::format("a placement within the capacity {} may exist, but the lowest found has height {}",
                    capacity, best.height);
  }
  return placement;
}

}  // namespace inlay::mem
