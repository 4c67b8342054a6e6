// Puts counting wrappers in front of glibc's allocator, for the whole test program.

#include "heap/heap_meter.h"

#include <atomic>
#include <cerrno>
#include <cstddef>

extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* block);
size_t malloc_usable_size(void* block);
}

namespace {

std::atomic<int64_t> allocation_count = 0;
std::atomic<int64_t> live_bytes = 0;
std::atomic<int64_t> peak = 0;

void* count_in(void* block) {
  ++allocation_count;
  const int64_t now = live_bytes += static_cast<int64_t>(malloc_usable_size(block));
  for (int64_t seen = peak; seen < now && !peak.compare_exchange_weak(seen, now);) {
  }
  return block;
}

void* count_out(void* block) {
  live_bytes -= static_cast<int64_t>(malloc_usable_size(block));
  return block;
}

}  // namespace

// The parameters have glibc's names.
extern "C" {
void* malloc(size_t size) { return count_in(__libc_malloc(size)); }
void* calloc(size_t nmemb, size_t size) { return count_in(__libc_calloc(nmemb, size)); }
void* realloc(void* ptr, size_t size) { return count_in(__libc_realloc(count_out(ptr), size)); }
void* memalign(size_t alignment, size_t size) { return count_in(__libc_memalign(alignment, size)); }
void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
int posix_memalign(void** memptr, size_t alignment, size_t size) {
  return (*memptr = memalign(alignment, size)) ? 0 : ENOMEM;
}
void free(void* ptr) { __libc_free(count_out(ptr)); }
}

namespace inlay::test {

HeapMeter::HeapMeter() : allocations_at_start_(allocation_count), bytes_at_start_(live_bytes) {
  peak = bytes_at_start_;
}
int64_t HeapMeter::allocations() const { return allocation_count - allocations_at_start_; }
int64_t HeapMeter::bytes_in_use() const { return live_bytes - bytes_at_start_; }
int64_t HeapMeter::peak_bytes() const { return peak - bytes_at_start_; }

}  // namespace inlay::test
