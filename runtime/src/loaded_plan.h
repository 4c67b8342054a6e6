#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "inlay/plan/plan.h"

namespace inlay {

/// A plan with its weights, which are read and packed only when it first runs. Any thread may use it.
class LoadedPlan {
 public:
  explicit LoadedPlan(plan::Plan plan) : plan_(std::move(plan)) {}
  const plan::Plan& plan() const { return plan_; }

  /// Does nothing after the first success.
  void load_weights(WeightCache& cache);
  /// By chunk: a constant's data in its comp node's memory. Null if every reader has packed it.
  const DeviceTensorND* constant(mem::ChunkId chunk) const { return constants_[chunk].get(); }

 private:
  plan::Plan plan_;
  std::mutex mutex_;
  std::atomic<bool> is_loaded_ = false;
  std::vector<std::shared_ptr<const DeviceTensorND>> constants_;
};

}  // namespace inlay
