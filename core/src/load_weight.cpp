#include "inlay/core/load_weight.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "inlay/core/device.h"
#include "inlay/core/elements.h"

namespace inlay {
namespace {

// Weights are streamed through once in each run, which with small pages costs a TLB miss on every one.
// They are mapped by themselves: in the heap, the slack for their alignment would stay resident.
TensorStorage allocate_on_huge_pages(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  size_t room = bytes + kHugePage;
  void* const block = bytes < kHugePage
                          ? MAP_FAILED
                          : mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return TensorStorage::allocate(CompNode::default_cpu(), bytes);
  const auto unmap = [block, room](std::byte*) { munmap(block, room); };
  void* address = block;
  auto* const data = static_cast<std::byte*>(std::align(kHugePage, bytes, address, room));
#ifdef MADV_HUGEPAGE
  madvise(block, bytes + kHugePage, MADV_NOHUGEPAGE);  // Where they are the default.
  madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return {{data, unmap}, bytes};
}

DeviceTensorND load_packed(const ConstantPtr& constant, const Packing& packing, CompNode comp_node,
                           PieceReader& reader) {
  const TensorLayout layout = packing.layout();
  const size_t bytes = layout.span().dist_byte();
  DeviceTensorND packed(comp_node);
  packed.reset(
      comp_node.is_host() ? allocate_on_huge_pages(bytes) : TensorStorage::allocate(comp_node, bytes),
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
                                                  CompNode comp_node, WeightCache& cache,
                                                  PieceReader& reader) {
  return cache.get<DeviceTensorND>(key_of(*constant, packing, comp_node), [&] {
    return std::make_shared<const DeviceTensorND>(packing ? load_packed(constant, *packing, comp_node, reader)
                                                          : load_plain(*constant, comp_node));
  });
}

}  // namespace inlay
