#pragma once

#include "body_run.h"

namespace inlay::exec {

/// Runs a body that is planned during the run, and keeps its latest plan with an arena of its own.
class LateRun {
 public:
  LateRun(RunContext& context, LatePlanner& planner);
  LateRun(const LateRun&) = delete;
  LateRun& operator=(const LateRun&) = delete;
  ~LateRun();

  void run(const KernelContext& call);

 private:
  void plan_freely(const KernelContext& call);
  void plan_within_limit(const KernelContext& call, AllocationMeter& outer);
  void load();
  void release();

  RunContext& context_;
  LatePlanner& planner_;
  std::vector<int64_t> key_;
  std::vector<int64_t> wanted_key_;
  std::shared_ptr<LoadedPlan> plan_;
  TensorStorage arena_;
  std::unique_ptr<BodyRun> body_;
  bool is_running_ = false;

  /// Under a memory limit, counts what the plan's steps allocate.
  std::shared_ptr<AllocationMeter> meter_;
  /// Under a memory limit, keeps the plan's own bytes counted in the meter of the plan around it.
  std::shared_ptr<void> charge_;
};

}  // namespace inlay::exec
