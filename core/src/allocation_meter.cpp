#include "inlay/core/allocation_meter.h"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/mman.h>

#include <utility>

#include "inlay/core/error.h"

namespace inlay {
namespace {

thread_local AllocationMeter* current_meter = nullptr;

/// As a deleter, it holds these two for as long as a storage lasts.
struct Charged {
  std::shared_ptr<void> charge;
  std::shared_ptr<std::byte> data;

  void operator()(std::byte* /*first*/) const {}
};

}  // namespace

AllocationMeter::Scope::Scope(AllocationMeter* meter) : outer_(std::exchange(current_meter, meter)) {}
AllocationMeter::Scope::~Scope() { current_meter = outer_; }

AllocationMeter* AllocationMeter::current() { return current_meter; }

void AllocationMeter::check(size_t live, size_t wanted) const {
  if (!limit_ || (others_ + live <= *limit_ && wanted <= *limit_ - others_ - live)) return;
  const size_t needed = others_ + live + std::min(wanted, SIZE_MAX - others_ - live);
  throw NotEnoughMemory(
      fmt::format("tensors outside the plan would take the process to at least {} bytes, past the "
                  "memory limit of {}",
                  needed, *limit_),
      needed);
}

void AllocationMeter::set_limit(size_t limit, size_t others) {
  limit_ = limit;
  others_ = others;
  check(live_, 0);
}

std::shared_ptr<void> AllocationMeter::charge(size_t bytes) {
  size_t live = live_;
  do {
    check(live, bytes);
  } while (!live_.compare_exchange_weak(live, live + bytes));
  for (size_t peak = peak_; peak < live + bytes && !peak_.compare_exchange_weak(peak, live + bytes);) {
  }
  return {nullptr, [meter = shared_from_this(), bytes](void*) { meter->live_ -= bytes; }};
}

TensorStorage AllocationMeter::attach(std::shared_ptr<void> charge, const TensorStorage& storage) {
  return {{storage.data.get(), Charged{std::move(charge), storage.data}}, storage.size};
}

void AllocationMeter::forget(const TensorStorage& storage) {
  if (auto* const charged = std::get_deleter<Charged>(storage.data)) charged->charge.reset();
}

TensorStorage allocate_pages(size_t bytes) {
  if (bytes == 0) return {};
  void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw NotEnoughMemory(fmt::format("cpu0 has no room for {} bytes", bytes), bytes);
  madvise(pages, bytes, MADV_HUGEPAGE);
  return {{static_cast<std::byte*>(pages), [bytes](std::byte* first) { munmap(first, bytes); }}, bytes};
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace inlay
