#include "inlay/core/kernel.h"

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"

namespace inlay {

const DeviceTensorND& KernelContext::shape_alloc(size_t index, const TensorShape& shape) {
  return *outputs[index] = DeviceTensorND(comp_node, shape, outputs[index]->dtype());
}

void KernelContext::reset_dev_tensor_from_tensor(size_t index, const DeviceTensorND& tensor) {
  if (tensor.dtype() != output(index).dtype()) {
    fail("output {} is {}, but was given a {} tensor", index, output(index).dtype().name(),
         tensor.dtype().name());
  }
  const bool reachable = tensor.comp_node() == comp_node || (tensor.in_host_memory() && comp_node.is_host());
  if (reachable && tensor.layout().is_contiguous()) {
    *outputs[index] = tensor;
    outputs[index]->comp_node(comp_node);
  } else {
    copy_elements(shape_alloc(index, tensor.shape()), tensor);
  }
}

std::shared_ptr<const void> WeightCache::get_untyped(
    const std::string& key, const std::function<std::shared_ptr<const void>()>& make) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(key); entry != entries_.end()) {
    if (std::shared_ptr<const void> held = entry->second.lock()) return held;
  }
  std::shared_ptr<const void> made = make();
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size() + 64;
  }
  entries_[key] = made;
  return made;
}

}  // namespace inlay
