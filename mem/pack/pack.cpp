#include "inlay/mem/pack.h"

#include <algorithm>
#include <numeric>

#include "buffer_check.h"
#include "first_fit.h"
#include "problem.h"

namespace inlay::mem {
namespace {

int64_t lower_bound_of(std::span<const Buffer> buffers, const Problem& problem) {
  int64_t bound = problem.lower_bound() * problem.unit;
  for (const Buffer& buffer : buffers) bound = std::max(bound, buffer.offset.value_or(0) + buffer.size);
  return bound;
}

}  // namespace

std::string_view to_string(PackStatus status) {
  constexpr std::string_view kNames[] = {"optimal", "feasible", "infeasible", "timeout"};
  return kNames[static_cast<int>(status)];
}

int64_t lower_bound(std::span<const Buffer> buffers) {
  check_buffers(buffers);
  return lower_bound_of(buffers, make_problem(buffers));
}

Placement pack(std::span<const Buffer> buffers, const PackOptions& options) {
  check_buffers(buffers);
  const Problem problem = make_problem(buffers);
  Order order(problem.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return problem.items[i].size; });
  const Offsets offsets = first_fit(problem, order);

  Placement placement{.lower_bound = lower_bound_of(buffers, problem)};
  for (const Buffer& buffer : buffers) placement.offsets.push_back(buffer.offset.value_or(0));
  for (int i = 0; i < problem.size(); ++i)
    placement.offsets[problem.items[i].source] = offsets[i] * problem.unit;
  placement.height = std::max(placement.lower_bound, problem.height(offsets) * problem.unit);
  if (placement.height > placement.lower_bound) placement.status = PackStatus::kFeasible;
  if (placement.height > options.capacity.value_or(kUnbounded)) placement.status = PackStatus::kTimeout;
  return placement;
}

}  // namespace inlay::mem
