#include "inlay/core/load_weight.h"

#include <fmt/format.h>

#include "inlay/core/device.h"
#include "inlay/core/elements.h"

namespace inlay {
namespace {

DeviceTensorND load_packed(const ConstantPtr& constant, const Packing& packing, CompNode comp_node,
                           PieceReader& reader, WeightBlock* block) {
  const TensorLayout layout = packing.layout();
  const size_t bytes = layout.span().dist_byte();
  DeviceTensorND packed(comp_node);
  packed.reset(!comp_node.is_host() ? TensorStorage::allocate(comp_node, bytes)
               : block              ? block->take(bytes)
                                    : WeightBlock(WeightBlock::footprint(bytes)).take(bytes),
               layout);
  if (comp_node.is_host()) {
    const TensorStorage staging =
        TensorStorage::allocate(CompNode::default_cpu(), SlicePacker::kStagingBytes);
    SlicePacker(constant, packing)
        .pack(packing.whole(), packed.ptr<float>(),
              {reinterpret_cast<float*>(staging.data.get()), staging.size / sizeof(float)}, reader);
    return packed;
  }
  pack(constant, packing, reader, [&](int64_t offset, std::span<const float> elements) {
    comp_node.device().copy_to_device(packed.ptr<float>() + offset, elements.data(), elements.size_bytes());
  });
  return packed;
}

DeviceTensorND load_plain(const Constant& constant, CompNode comp_node) {
  const HostTensorND data = constant.load();
  if (comp_node.is_host()) return DeviceTensorND::make_proxy(data);
  DeviceTensorND copy(comp_node, data.layout());
  copy_elements(copy, data);
  return copy;
}

std::string key_of(const Constant& constant, const Packing* packing, CompNode comp_node) {
  return fmt::format("weight {} on {} as {}", constant.id(),
                     comp_node.is_host() ? "host" : "device " + comp_node.to_string(),
                     packing ? packing->to_string() : "it is");
}

}  // namespace

std::shared_ptr<const DeviceTensorND> find_weight(const Constant& constant, const Packing* packing,
                                                  CompNode comp_node, WeightCache& cache) {
  return cache.get<DeviceTensorND>(key_of(constant, packing, comp_node), [] { return nullptr; });
}

std::shared_ptr<const DeviceTensorND> load_weight(const ConstantPtr& constant, const Packing* packing,
                                                  CompNode comp_node, WeightCache& cache, PieceReader& reader,
                                                  WeightBlock* block) {
  return cache.get<DeviceTensorND>(key_of(*constant, packing, comp_node), [&] {
    return std::make_shared<const DeviceTensorND>(
        packing ? load_packed(constant, *packing, comp_node, reader, block)
                : load_plain(*constant, comp_node));
  });
}

}  // namespace inlay
