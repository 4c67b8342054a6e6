#include "loaded_plan.h"

#include <fmt/core.h>

#include "inlay/core/elements.h"
#include "inlay/core/float_mode.h"

namespace inlay {
namespace {

std::shared_ptr<const DeviceTensorND> load_onto(CompNode comp_node, const Constant& constant,
                                                WeightCache& cache) {
  const std::string memory = comp_node.is_host() ? "host" : "device " + comp_node.to_string();
  return cache.get<DeviceTensorND>(fmt::format("data {} on {}", constant.id(), memory), [&] {
    const HostTensorND data = constant.load();
    if (comp_node.is_host()) return std::make_shared<const DeviceTensorND>(DeviceTensorND::make_proxy(data));
    auto copy = std::make_shared<const DeviceTensorND>(comp_node, data.layout());
    copy_elements(*copy, data);
    return copy;
  });
}

}  // namespace

void LoadedPlan::load_weights(WeightCache& cache) {
  if (is_loaded_) return;
  const std::lock_guard lock(mutex_);
  if (is_loaded_) return;
  // Weights serve later callers too, whose mode may be another.
  const ScopedFloatMode mode(FloatMode::standard());
  constants_.resize(plan_.storage.chunks.size());
  for (size_t index = 0; index < plan_.steps.size(); ++index) {
    const Node& node = plan_.program.nodes[index];
    Kernel* const kernel = plan_.steps[index].kernel.get();
    if (kernel) kernel->prepare(cache);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!plan_.program.needs(node, i) || (kernel && kernel->packs(i))) continue;
      const mem::Chunk& chunk = plan_.storage.chunk_of(node.inputs[i]);
      const ConstantPtr& constant = plan_.program.values[*chunk.value].type.constant;
      if (chunk.storage != mem::StorageClass::kPersistent || !constant) continue;
      constants_[plan_.storage.bindings[node.inputs[i]].chunk] = load_onto(chunk.comp_node, *constant, cache);
    }
  }
  is_loaded_ = true;
}

}  // namespace inlay
