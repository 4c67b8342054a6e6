#include "inlay/exec/loaded_plan.h"

#include <sys/mman.h>
#include <unistd.h>

#include "inlay/core/fail.h"
#include "inlay/core/float_mode.h"
#include "inlay/core/load_weight.h"
#include "inlay/exec/control.h"
#include "inlay/exec/loop.h"

namespace inlay::exec {
namespace {

/// What the weight is loaded from, and the packing that it still needs.
std::pair<ConstantPtr, const Packing*> source_of(const Plan& plan, WeightId id) {
  const auto& [elements, ready] = plan.sources[id];
  const std::optional<Packing>& packing = plan.schedule.weights[id].packing;
  return {ready ? ready : elements, packing && !ready ? &*packing : nullptr};
}

/// Mapping a weight's pages in one call is cheaper than a fault for each, and makes the announced size exact.
void map_pages_now(const DeviceTensorND& weight) {
  const auto lead =
      reinterpret_cast<uintptr_t>(weight.raw_ptr()) % static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  madvise(weight.raw_ptr() - lead, lead + weight.layout().span().dist_byte(), MADV_POPULATE_READ);
}

/// Of the resident weights on the host that nobody has packed yet.
size_t bytes_to_pack(const Plan& plan, WeightCache& cache) {
  std::vector<bool> is_counted(plan.schedule.weights.size());
  size_t bytes = 0;
  for (ChunkId id = 0; id < plan.schedule.chunks.size(); ++id) {
    const std::optional<WeightId> weight = plan.weight_in(id);
    const CompNode comp_node = plan.schedule.chunks[id].comp_node;
    if (!weight || is_counted[*weight] || plan.residency.streams(id) || !comp_node.is_host()) continue;
    is_counted[*weight] = true;
    const auto [constant, packing] = source_of(plan, *weight);
    if (packing && !find_weight(*constant, packing, comp_node, cache))
      bytes += WeightBlock::footprint(packing->layout().span().dist_byte());
  }
  return bytes;
}

}  // namespace

void LoadedPlan::share_weights(WeightCache& cache) {
  const std::lock_guard lock(mutex_);
  if (is_loaded_) return;
  weights_.resize(plan_.schedule.chunks.size());
  for (ChunkId id = 0; id < weights_.size(); ++id) {
    const std::optional<WeightId> weight = plan_.weight_in(id);
    if (!weight || plan_.residency.streams(id)) continue;
    const auto [constant, packing] = source_of(plan_, *weight);
    weights_[id] = find_weight(*constant, packing, plan_.schedule.chunks[id].comp_node, cache);
  }
}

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
  WeightBlock block(is_body_ ? 0 : bytes_to_pack(plan_, cache));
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
    load_bodies_of(index, options, cache);
    if (!is_body_) load_weights_of(index, cache, reader, block);
  }
  is_loaded_ = true;
}

void LoadedPlan::load_bodies_of(size_t index, const RunOptions& options, WeightCache& cache) {
  const Step& step = plan_.schedule.steps[index];
  std::vector<std::shared_ptr<LoadedPlan>> bodies;
  for (const Body& body : bodies_of(step)) {
    std::shared_ptr<LoadedPlan>& loaded = bodies.emplace_back();
    if (!body.schedule) continue;
    loaded = std::make_shared<LoadedPlan>(
        std::make_shared<const CompiledPlan>(CompiledPlan{body_plan(plan_, step, body)}));
    loaded->is_body_ = true;
    loaded->load(options, cache);
  }
  if (!bodies.empty()) bodies_[index] = std::move(bodies);
}

void LoadedPlan::load_weights_of(size_t index, WeightCache& cache, PieceReader& reader, WeightBlock& block) {
  const Schedule& schedule = plan_.schedule;
  const Step& step = schedule.steps[index];
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (!schedule.needs(step, i) || (kernels_[index] && kernels_[index]->packs(i))) continue;
    const ChunkId id = schedule.values[step.inputs[i]].chunk;
    const std::optional<WeightId> weight = plan_.weight_in(id);
    if (!weight || weights_[id] || plan_.residency.streams(id)) continue;
    const CompNode comp_node = schedule.chunks[id].comp_node;
    const auto [constant, packing] = source_of(plan_, *weight);
    weights_[id] = load_weight(constant, packing, comp_node, cache, reader, &block);
    if (!packing && comp_node.is_host() && StoredTensor::of(*constant) &&
        schedule.chunks[id].size >= TensorFile::kLeastMappedBytes)
      map_pages_now(*weights_[id]);
    reader.release_unused();
  }
}

}  // namespace inlay::exec
