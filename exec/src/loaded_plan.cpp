#include "inlay/exec/loaded_plan.h"

#include "inlay/core/fail.h"
#include "inlay/core/float_mode.h"
#include "inlay/core/load_weight.h"
#include "inlay/exec/loop.h"

namespace inlay::exec {

void LoadedPlan::load(const RunOptions& options, WeightCache& cache) {
  if (is_loaded_) return;
  const std::lock_guard lock(mutex_);
  if (is_loaded_) return;
  // Weights serve later callers too, whose mode may be another.
  const ScopedFloatMode mode(FloatMode::standard());
  const Schedule& schedule = plan_.schedule;
  kernels_.resize(schedule.steps.size());
  weights_.resize(schedule.chunks.size());
  PieceReader reader;
  for (size_t index = 0; index < schedule.steps.size(); ++index) {
    const Step& step = schedule.steps[index];
    if (step.kind == Step::Kind::kKernel) {
      std::unique_ptr<Kernel> kernel =
          make_step_kernel(StepRequest(plan_, step, options.threads).get(), step.comp_node, *options.cpu);
      if (!kernel)
        fail<Unsupported>("{} has no kernel for {} '{}'", step.comp_node.to_string(), step.op->name(),
                          step.name);
      if (const Dim needed = kernel->workspace_bytes();
          needed != step.scratch_bytes && !needed.is_unknown()) {
        fail("{} '{}' wants {} bytes of scratch, but was planned with {}", step.op->name(), step.name,
             needed.to_string(), step.scratch_bytes.to_string());
      }
      kernel->prepare(cache);
      kernels_[index] = std::move(kernel);
    }
    load_weights_of(index, cache, reader);
  }
  is_loaded_ = true;
}

void LoadedPlan::load_weights_of(size_t index, WeightCache& cache, PieceReader& reader) {
  const Schedule& schedule = plan_.schedule;
  const Step& step = schedule.steps[index];
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (!schedule.needs(step, i) || (kernels_[index] && kernels_[index]->packs(i))) continue;
    const ChunkId id = schedule.values[step.inputs[i]].chunk;
    const Chunk& chunk = schedule.chunks[id];
    const std::optional<WeightId> weight = schedule.values[*chunk.value].weight;
    if (chunk.storage != StorageClass::kPersistent || !weight || weights_[id]) continue;
    const auto& [elements, ready] = plan_.sources[*weight];
    const std::optional<Packing>& packing = schedule.weights[*weight].packing;
    weights_[id] = load_weight(ready ? ready : elements, packing && !ready ? &*packing : nullptr,
                               chunk.comp_node, cache, reader);
    reader.release_unused();
  }
}

}  // namespace inlay::exec
