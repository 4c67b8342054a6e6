#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "dim_rounding.h"
#include "growth_watch.h"
#include "inlay/exec/plan_source.h"
#include "inlay/plan/extract.h"
#include "inlay/plan/make_plan.h"
#include "inlay/runtime/computing_graph.h"
#include "plan_cache.h"

namespace inlay {

/// What one call of `compile` fixes, with the plans that have been made for it.
class Compilation final : public exec::PlanSource {
 public:
  static std::shared_ptr<Compilation> make(std::shared_ptr<ComputingGraph> graph, WeightCache& weights,
                                           const ComputingGraph::OutputSpec& outputs,
                                           const CallerBuffers& buffers,
                                           std::vector<plan::StateVars> states = {});

  ComputingGraph& graph() const { return *graph_; }
  const GraphOptions& options() const { return options_; }
  /// The var's place in the signature. Absent for an input that the outputs do not need.
  std::optional<size_t> input_index(SymbolVar input) const;
  size_t output_index(SymbolVar output) const;

  void write_key(exec::InputTensors tensors, const DimValues& values, bool fixes_all,
                 std::vector<int64_t>& key) override;
  bool is_rounded(const std::vector<int64_t>& key) const override { return DimRounding::is_rounded(key); }
  std::shared_ptr<exec::LoadedPlan> plan_for(std::vector<int64_t>& key, exec::InputTensors tensors,
                                             const DimValues& values, bool fixes_all,
                                             const std::function<void()>& make_room) override;
  exec::Plan whole_plan_for(exec::InputTensors tensors, const DimValues& values, bool fixes_all) override;
  size_t bytes_besides(const exec::LoadedPlan& plan) override { return cache_.bytes_besides(plan); }
  size_t plan_count() const override { return plan_count_; }
  WeightCache& weights() override { return weights_; }
  EventBus& events() override { return graph_->event(); }

 private:
  Compilation(Setup setup, std::shared_ptr<ComputingGraph> graph, WeightCache& weights, Program program,
              const VarNodeArray& caller_outputs);

  /// With a `rounded` key, the choice is for that key's ranges.
  plan::ShapeChoice choose_shapes(exec::InputTensors tensors, const DimValues& values, bool fixes_all,
                                  const DimRounding::Key* rounded = nullptr) const;
  /// The program with its states' capacities in a plan for these shapes.
  Program program_for(const plan::ShapeChoice& choice) const;
  exec::CompiledPlan make_plan(const plan::ShapeChoice& choice, const std::function<void()>& make_room);
  /// Absent if the plan would be worse in kind than one for the values alone, or there is none.
  std::optional<exec::CompiledPlan> try_rounded_plan(const DimRounding::Key& key, exec::InputTensors tensors,
                                                     const DimValues& values,
                                                     const std::function<void()>& make_room);

  std::shared_ptr<ComputingGraph> graph_;
  WeightCache& weights_;
  GraphOptions options_;
  Program program_;
  std::map<const VarNode*, size_t> output_indices_;
  exec::Surroundings surroundings_;

  /// Held while a plan is made, so that forks do not make it twice.
  std::mutex mutex_;
  PlanCache cache_;
  GrowthWatch growth_;
  DimRounding rounding_;
  /// Whether the last plan for exact values could announce its size.
  bool has_exact_size_ = true;
  std::atomic<size_t> plan_count_ = 0;
};

}  // namespace inlay
