#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "inlay/core/weight_block.h"
#include "inlay/exec/plan.h"

namespace inlay {
class OperatorNodeBase;
class VarNode;
}  // namespace inlay

namespace inlay::exec {

/// What changes how a schedule is run, and never the schedule.
struct RunOptions {
  const CpuBackend* cpu = nullptr;
  int threads = 1;
  bool flush_denormals = false;
  bool poison_dead_memory = false;
  /// False for a plan whose sizes are those of another process.
  bool may_run = true;
};

/// What a schedule's steps and values were made from, for events and for finding a var. Entries may be null,
/// and a saved plan has none.
struct Origins {
  std::vector<OperatorNodeBase*> of_steps;
  std::vector<const VarNode*> of_values;
};

struct CompiledPlan {
  Plan plan;
  Origins origins;
};

/// A plan with its kernels and resident weights, which it gets only when it first runs. Any thread may use
/// it.
class LoadedPlan {
 public:
  explicit LoadedPlan(std::shared_ptr<const CompiledPlan> compiled)
      : compiled_(std::move(compiled)), plan_(compiled_->plan) {}

  const Plan& plan() const { return plan_; }
  const Origins& origins() const { return compiled_->origins; }
  OperatorNodeBase* origin_of(size_t step) const {
    return origins().of_steps.empty() ? nullptr : origins().of_steps[step];
  }

  bool is_loaded() const { return is_loaded_; }
  /// Takes hold of those of its weights that another plan has loaded, so that that plan can go.
  void share_weights(WeightCache& cache);
  /// Does nothing after the first success.
  void load(const RunOptions& options, WeightCache& cache);
  /// Null unless the step's kind is `kKernel`.
  const Kernel* kernel(size_t step) const { return kernels_[step].get(); }
  /// A weight's bytes in its comp node's memory. Null if it is not resident, or if every reader's kernel
  /// has taken its own copy.
  const DeviceTensorND* weight(ChunkId chunk) const { return weights_[chunk].get(); }
  /// Null for a body without a schedule.
  const std::shared_ptr<LoadedPlan>& body(size_t step, size_t index) const { return bodies_.at(step)[index]; }

 private:
  void load_bodies_of(size_t index, const RunOptions& options, WeightCache& cache);
  void load_weights_of(size_t index, WeightCache& cache, PieceReader& reader, WeightBlock& block);

  std::shared_ptr<const CompiledPlan> compiled_;
  const Plan& plan_;
  /// A body gets its weights from its step.
  bool is_body_ = false;
  std::map<size_t, std::vector<std::shared_ptr<LoadedPlan>>> bodies_;
  std::mutex mutex_;
  std::atomic<bool> is_loaded_ = false;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::vector<std::shared_ptr<const DeviceTensorND>> weights_;
};

}  // namespace inlay::exec
