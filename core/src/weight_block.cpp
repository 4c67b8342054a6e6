#include "inlay/core/weight_block.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

namespace inlay {

struct WeightBlock::Mapping {
  Mapping(void* start, size_t size) : address(start), bytes(size) {}
  Mapping(const Mapping&) = delete;
  ~Mapping() { munmap(address, bytes); }

  void release(void* first, size_t size) const {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    if (!std::align(page, page, first, size)) return;
    // Or the kernel would fill the hole again, to make a huge page of it.
    madvise(address, bytes, MADV_NOHUGEPAGE);
    madvise(first, size / page * page, MADV_DONTNEED);
  }

  void* address;
  size_t bytes;
};

// The block is mapped by itself: in the heap, the slack for its alignment would stay resident.
WeightBlock::WeightBlock(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  size_t size = bytes + kHugePage;
  void* address = bytes < kHugePage
                      ? MAP_FAILED
                      : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return;
  mapping_ = std::make_shared<Mapping>(address, size);
  madvise(address, size, MADV_NOHUGEPAGE);  // Where they are the default.
  next_ = static_cast<std::byte*>(std::align(kHugePage, bytes, address, size));
  room_ = bytes;
  madvise(next_, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

TensorStorage WeightBlock::take(size_t bytes) {
  if (bytes == 0 || footprint(bytes) > room_) return TensorStorage::allocate(CompNode::default_cpu(), bytes);
  room_ -= footprint(bytes);
  const auto release = [mapping = mapping_, bytes](std::byte* first) { mapping->release(first, bytes); };
  return {{std::exchange(next_, next_ + footprint(bytes)), release}, bytes};
}

}  // namespace inlay
