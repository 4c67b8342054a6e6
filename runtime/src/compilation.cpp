#include "compilation.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "inlay/core/fail.h"
#include "inlay/core/float_mode.h"
#include "inlay/core/threads.h"
#include "inlay/cpu/backend.h"
#include "inlay/plan/extract.h"

namespace inlay {
namespace {

GraphOptions checked(GraphOptions options) {
  if (options.threads < 0) fail("the thread count cannot be {}", options.threads);
  if (options.threads == 0) options.threads = default_thread_count();
  if (options.alignment && !std::has_single_bit(*options.alignment)) {
    fail("the alignment must be a power of two, not {}", *options.alignment);
  }
  return options;
}

VarNodeArray distinct_nodes(const SymbolVarArray& vars) {
  VarNodeArray nodes;
  std::unordered_set<const VarNode*> seen;
  for (const SymbolVar var : vars) {
    if (seen.insert(var.node()).second) nodes.push_back(var.node());
  }
  return nodes;
}

Program extract(const Graph& graph, const ComputingGraph::OutputSpec& outputs, const CallerBuffers& buffers) {
  if (outputs.empty() && buffers.outputs.empty()) fail("compile was given no outputs");
  plan::Targets targets{{}, distinct_nodes(buffers.outputs), distinct_nodes(buffers.given_up_inputs)};
  for (const auto& [var, callback] : outputs) targets.callbacks.push_back(var.node());
  return plan::extract_program(graph, targets);
}

}  // namespace

Compilation::Compilation(std::shared_ptr<ComputingGraph> graph, WeightCache& weights,
                         const ComputingGraph::OutputSpec& outputs, const CallerBuffers& buffers)
    : graph_(std::move(graph)),
      weights_(weights),
      options_(checked(graph_->options())),
      caller_outputs_(distinct_nodes(buffers.outputs)),
      program_(extract(*graph_, outputs, buffers)),
      shapes_(*graph_, program_.inputs, options_) {
  for (const auto& [var, callback] : outputs) callbacks_.push_back(callback);
  for (const Value& value : program_.values) {
    if (const StoredTensor* stored = value.type.constant ? StoredTensor::of(*value.type.constant) : nullptr)
      files_.insert(stored->file);
  }
}

void Compilation::check_files() const {
  for (const std::shared_ptr<const TensorFile>& file : files_) file->check_unchanged();
}

std::shared_ptr<LoadedPlan> Compilation::plan_for(const std::vector<int64_t>& key, InputTensors tensors,
                                                  const DimValues& values, bool fixes_all) {
  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find_if(plans_, [&](const auto& entry) { return entry.first == key; });
  if (known != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, known);
    return known->second;
  }
  try {
    // A plan and its constants serve later callers too, whose mode may be another.
    const ScopedFloatMode mode(FloatMode::standard());
    plan::Plan plan = plan::make_plan(program_, shapes_.choose(tensors, values, fixes_all), options_,
                                      cpu::backend(), weights_);
    plans_.emplace_front(key, std::make_shared<LoadedPlan>(std::move(plan)));
  } catch (const InvalidArgument& error) {
    blame_dims(error, values);
  }
  ++plan_count_;
  if (plans_.size() > std::max<size_t>(options_.plan_cache_size, 1)) plans_.pop_back();
  return plans_.front().second;
}

void Compilation::blame_dims(const InvalidArgument& error, const DimValues& values) const {
  const std::string dims = shapes_.describe(values);
  fail("{}{}{}", error.what(), dims.empty() ? "" : "; the dims are ", dims);
}

}  // namespace inlay
