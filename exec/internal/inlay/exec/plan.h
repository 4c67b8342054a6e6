#pragma once

#include <vector>

#include "inlay/core/abilities.h"
#include "inlay/exec/residency.h"
#include "inlay/exec/schedule.h"
#include "inlay/plan/summary.h"

namespace inlay::exec {

/// Where a weight's bytes come from.
struct WeightSource {
  /// In the weight's own shape.
  ConstantPtr elements;
  /// The bytes as they are held, if a file has them ready.
  ConstantPtr ready;
};

/// What only the planner can tell about a schedule. The fields are those of `PlanSummary`.
struct PlanFigures {
  size_t no_reuse_bytes = 0;
  MemoryEstimate estimate;
  PlanSummary::TradeOff trade_off;
  std::vector<PlanSummary::TradeOff> sweep;
  double plan_ms = 0;
  std::vector<PlanSummary::Process> memory_sweep;
};

/// A schedule with the sources of its weights.
struct Plan {
  Schedule schedule;
  /// By weight.
  std::vector<WeightSource> sources;
  PlanFigures figures;
  Residency residency;

  /// The weight that a chunk holds, if it holds one.
  std::optional<WeightId> weight_in(ChunkId id) const;
  WeightId weight_of(const Transfer& transfer) const;
  /// With the constants of weights.
  VarType type_of(ValueId id) const;
  VarTypes types_of(std::span<const ValueId> ids) const;
  /// What the step's operator and back end offer.
  Forwarding forwarding(const Step& step, const CpuBackend& cpu) const;
  size_t arena_bytes() const;
};

/// Whether the step takes this input when it is not contiguous.
bool accepts_strides(const Step& step, size_t input, const CpuBackend& cpu);

PlanSummary summarize(const Plan& plan);
/// A line for each transfer of a streamed weight.
std::string transfers_text(const Plan& plan);

/// A `KernelRequest` for a step, with the lists that it refers to.
class StepRequest {
 public:
  StepRequest(const Plan& plan, const Step& step, int threads = 1);
  /// For a late step, with the types of this run.
  StepRequest(const Schedule& schedule, const Step& step, VarTypes inputs, VarTypes outputs, int threads);
  StepRequest(const StepRequest&) = delete;
  StepRequest& operator=(const StepRequest&) = delete;

  const KernelRequest& get() const { return request_; }

 private:
  VarTypes inputs_;
  VarTypes outputs_;
  std::vector<std::optional<Packing>> packings_;
  std::vector<const Packing*> packing_addresses_;
  KernelRequest request_;
};

}  // namespace inlay::exec
