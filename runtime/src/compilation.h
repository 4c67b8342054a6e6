#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <set>

#include "inlay/core/error.h"
#include "inlay/core/stored_constant.h"
#include "inlay/runtime/computing_graph.h"
#include "input_shapes.h"
#include "loaded_plan.h"

namespace inlay {

/// What one call of `compile` fixes, shared by an executable and its forks.
class Compilation {
 public:
  Compilation(std::shared_ptr<ComputingGraph> graph, WeightCache& weights,
              const ComputingGraph::OutputSpec& outputs, const CallerBuffers& buffers);

  ComputingGraph& graph() const { return *graph_; }
  WeightCache& weights() const { return weights_; }
  const GraphOptions& options() const { return options_; }
  const Program& program() const { return program_; }
  const InputShapes& shapes() const { return shapes_; }
  const std::vector<ComputingGraph::Callback>& callbacks() const { return callbacks_; }
  /// Without repeats.
  const VarNodeArray& caller_outputs() const { return caller_outputs_; }

  /// The plan for these inputs, from the cache or new.
  std::shared_ptr<LoadedPlan> plan_for(const std::vector<int64_t>& key, InputTensors tensors,
                                       const DimValues& values, bool fixes_all);
  size_t plan_count() const { return plan_count_; }
  /// Throws if a file that holds constants of the program has changed.
  void check_files() const;
  /// True once: for the caller that is to report the first plan's order.
  bool take_first_order() { return !order_reported_.exchange(true); }

  /// Rethrows an error about shapes with the dims' values and the inputs that they come from.
  [[noreturn]] void blame_dims(const InvalidArgument& error, const DimValues& values) const;

 private:
  std::shared_ptr<ComputingGraph> graph_;
  WeightCache& weights_;
  GraphOptions options_;
  std::vector<ComputingGraph::Callback> callbacks_;
  VarNodeArray caller_outputs_;
  Program program_;
  InputShapes shapes_;
  std::set<std::shared_ptr<const TensorFile>> files_;

  std::mutex mutex_;
  /// The most recently used first.
  std::list<std::pair<std::vector<int64_t>, std::shared_ptr<LoadedPlan>>> plans_;
  std::atomic<size_t> plan_count_ = 0;
  std::atomic<bool> order_reported_ = false;
};

}  // namespace inlay
