#pragma once

#include <memory>
#include <optional>

#include "inlay/core/constant_memory.h"
#include "inlay/exec/plan.h"

namespace inlay::exec {

/// Allowances for the resident pages of code and libraries, so that a plan does not depend on the machine.
/// Where the page cache has large folios, nearly all of a program's file becomes resident.
inline constexpr size_t kRunnerCodeBytes = size_t{6'848} << 10;
#ifdef INLAY_PROTOBUF_HAS_ABSEIL
inline constexpr size_t kPlannerCodeBytes = size_t{16} << 20;
#else
inline constexpr size_t kPlannerCodeBytes = size_t{13} << 20;
#endif
/// What a program that links the planner reserves when it loads a saved plan.
inline constexpr size_t kPlannerExtraBytes = kPlannerCodeBytes - kRunnerCodeBytes;

/// What a process holds besides a plan.
struct Surroundings {
  size_t code_bytes = kRunnerCodeBytes;
  /// The graph, and the program that is kept for further plans.
  size_t graph_bytes = 0;
  /// The graph's constants.
  HeldBytes constants;
  /// What importing or planning takes besides at its peak.
  size_t planning_bytes = 0;
  int threads = 1;
  /// How many further plans would like room in a cache.
  size_t other_plans = 0;
  /// A plan that is to be saved is counted as if its weights were packed in a file already.
  enum class Origin { kSaved, kToBeSaved, kGraph } origin = Origin::kSaved;

  bool is_saved() const { return origin != Origin::kGraph; }
};

/// The estimated times of reading a byte of weights from a saved plan, and of reading and packing it.
inline constexpr double kReadNanoseconds = 1.0 / 16;
inline constexpr double kPackNanoseconds = 1.0 / 6;

/// An upper bound by interval arithmetic, for estimates. Absent if there is none.
std::optional<double> roughly(const Dim& dim);

/// Decides which weights of a plan stay in memory, and counts what the process then holds. For a plan
/// with an accelerator, all sizes and limits are those of that device's memory instead.
class ResidencyPlanner {
 public:
  /// The plan must outlast the planner.
  ResidencyPlanner(const Plan& plan, const Surroundings& surroundings, const CpuBackend& cpu);
  ResidencyPlanner(ResidencyPlanner&&) noexcept;
  ~ResidencyPlanner();

  /// The accelerator, or an invalid node.
  CompNode device() const;
  /// The one of the two that applies. A device's is at most its capacity.
  std::optional<size_t> choose_limit(std::optional<size_t> of_process, std::optional<size_t> of_device) const;

  size_t arena_bytes() const;
  /// What the process holds besides arenas, weights and a search.
  size_t base_bytes() const;
  /// The least limit that `fit` takes.
  size_t least_bytes() const;
  /// The fastest way that keeps the limit. If there is none, it throws `NotEnoughMemory`, which says what the
  /// least size consists of.
  Residency fit(std::optional<size_t> limit) const;

 private:
  class Impl;
  std::unique_ptr<const Impl> impl_;
};

}  // namespace inlay::exec
