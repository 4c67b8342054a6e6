#include "driver/memory.h"

#include <algorithm>
#include <atomic>

#include "inlay/core/fail.h"

namespace inlay::opencl {
namespace {

/// Addresses are never used twice, by any device, so a stale or foreign one is always found out. They begin
/// above those that Linux gives a process.
uintptr_t take_addresses(size_t bytes, size_t alignment) {
  static std::atomic<uintptr_t> next = uintptr_t{1} << 54;
  return (next.fetch_add(bytes + 2 * alignment) / alignment + 1) * alignment;
}

}  // namespace

void* Memory::allocate(size_t bytes, size_t alignment) {
  const std::lock_guard lock(mutex_);
  bytes = std::max<size_t>(bytes, 1);
  if (bytes > capacity_ - bytes_in_use_) return nullptr;
  const uintptr_t address = take_addresses(bytes, alignment);
  std::map<uintptr_t, Buffer> made;
  for (size_t done = 0; done < bytes; done += largest_buffer_) {
    const size_t size = std::min(largest_buffer_, bytes - done);
    cl_int status = CL_SUCCESS;
    Handle<cl_mem> handle(api_.create_buffer(context_, CL_MEM_READ_WRITE, size, nullptr, &status),
                          api_.release_mem_object);
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) return nullptr;
    check_status(status, device_, fmt::format("allocate {} bytes", size));
    made.emplace(address + done, Buffer{std::move(handle), size, address});
  }
  buffers_.merge(made);
  bytes_in_use_ += bytes;
  return reinterpret_cast<void*>(address);
}

void Memory::release(void* address) {
  const auto allocation = reinterpret_cast<uintptr_t>(address);
  const std::lock_guard lock(mutex_);
  auto entry = buffers_.find(allocation);
  for (; entry != buffers_.end() && entry->second.allocation == allocation; entry = buffers_.erase(entry))
    bytes_in_use_ -= entry->second.size;
}

Memory::Place Memory::find(const void* address) const {
  const auto number = reinterpret_cast<uintptr_t>(address);
  const std::lock_guard lock(mutex_);
  auto entry = buffers_.upper_bound(number);
  if (entry != buffers_.begin()) {
    const auto& [start, buffer] = *--entry;
    if (number - start < buffer.size)
      return {buffer.handle.get(), number - start, start + buffer.size - number};
  }
  fail("{} was given the address {}, which is not in its memory", device_, address);
}

}  // namespace inlay::opencl
