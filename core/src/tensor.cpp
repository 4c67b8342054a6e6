#include "inlay/core/tensor.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "inlay/core/accelerator.h"
#include "inlay/core/allocation_meter.h"
#include "inlay/core/chunk.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/core/fork.h"

namespace inlay {
namespace {

// Holds the tensors of queued copies, which keeps their memory alive. Entries are reused, so that a
// callback that copies in every run allocates only in the first.
class PendingCopies {
 public:
  static void enqueue(CompNode queue, const TensorND& target, const TensorND& source) {
    static auto* const pool = new PendingCopies;
    const Entry entry = pool->take();
    entry->first = target;
    entry->second = source;
    queue.device().enqueue([entry] {
      const std::pair<TensorND, TensorND> copy = pool->give_back(entry);
      copy_elements(copy.first, copy.second);
    });
  }

 private:
  using List = std::list<std::pair<TensorND, TensorND>>;
  using Entry = List::iterator;

  Entry take() {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) free_.emplace_back(HostTensorND(), HostTensorND());
    busy_.splice(busy_.begin(), free_, free_.begin());
    return busy_.begin();
  }

  /// Returns what the entry held.
  std::pair<TensorND, TensorND> give_back(Entry entry) {
    std::pair<TensorND, TensorND> held = std::exchange(*entry, {HostTensorND(), HostTensorND()});
    const std::lock_guard lock(mutex_);
    free_.splice(free_.begin(), busy_, entry);
    return held;
  }

  ForkSafeMutex mutex_;
  List free_;
  List busy_;
};

void make_wait(CompNode waiter, CompNode awaited) {
  if (waiter == awaited) return;
  const std::shared_ptr<DeviceEvent> event = awaited.device().make_event();
  event->record();
  waiter.device().enqueue([waiter, event] { wait_in_queue(waiter.device(), *event); });
}

TensorStorage allocate_on(CompNode comp_node, size_t size, size_t alignment) {
  Device& device = comp_node.device();
  void* const address = device.allocate(size, alignment);
  if (!address) {
    throw NotEnoughMemory(fmt::format("{} has no room for {} bytes", comp_node.to_string(), size), size);
  }
  return {{static_cast<std::byte*>(address), [&device](std::byte* bytes) { device.release(bytes); }}, size};
}

}  // namespace

TensorStorage TensorStorage::allocate(CompNode comp_node, size_t size, size_t alignment) {
  if (size == 0) return {};
  alignment = std::max(alignment, comp_node.device().traits().alignment);
  AllocationMeter* const meter = AllocationMeter::current();
  if (!meter) return allocate_on(comp_node, size, alignment);
  // Holes in the heap would count against a limit, and no meter sees them.
  constexpr size_t kPage = 4096;
  const bool takes_pages = meter->has_limit() && comp_node == CompNode::default_cpu() && size >= 8 * kPage &&
                           size <= PTRDIFF_MAX && alignment <= kPage;
  std::shared_ptr<void> charge = meter->charge(takes_pages ? (size + kPage - 1) / kPage * kPage : size);
  const TensorStorage storage = takes_pages ? allocate_pages(size) : allocate_on(comp_node, size, alignment);
  return AllocationMeter::attach(std::move(charge), storage);
}

TensorStorage TensorStorage::borrow(void* address, size_t size) {
  if (!address && size > 0) fail("a null address was given for {} bytes", size);
  return {{std::shared_ptr<std::byte>(), static_cast<std::byte*>(address)}, size};
}

TensorND::TensorND(bool is_host_tensor, CompNode comp_node, DType dtype)
    : comp_node_(comp_node), is_host_tensor_(is_host_tensor) {
  layout_.ndim = 1;
  layout_.dtype = dtype;
}

size_t TensorND::shape(size_t axis) const {
  if (axis >= layout_.ndim) fail("the shape {} has no axis {}", layout_.to_string(), axis);
  return layout_[axis];
}

void TensorND::reject_element_type(DType wanted) const {
  fail("a {} tensor was read as {}", dtype().name(), wanted.name());
}

ptrdiff_t TensorND::element_offset(std::initializer_list<size_t> index) const {
  ptrdiff_t offset = 0;
  size_t axis = 0;
  for (const size_t position : index) {
    if (position >= shape(axis)) {
      fail("index {} on axis {} is outside the shape {}", position, axis, layout_.to_string());
    }
    offset += static_cast<ptrdiff_t>(position) * layout_.stride[axis++];
  }
  return offset;
}

void TensorND::set_comp_node(CompNode comp_node) {
  if (!is_host_tensor_ && !share_memory(comp_node, comp_node_)) *this = TensorND(false, comp_node, dtype());
  comp_node_ = comp_node;
}

void TensorND::set_dtype(DType dtype) {
  if (dtype != layout_.dtype) *this = TensorND(is_host_tensor_, comp_node_, dtype);
}

void TensorND::set_shape(const TensorShape& shape) {
  const TensorLayout layout(shape, dtype());
  const size_t bytes = layout.span().dist_byte();
  // Part of a larger tensor may be written again as it is, but must not grow over its neighbours.
  if (layout_.eq_shape(shape) && layout_.is_contiguous()) return;
  if (bytes > storage_.size || offset_ != 0 || !layout_.is_contiguous()) {
    storage_ = TensorStorage::allocate(in_host_memory() ? CompNode::default_cpu() : comp_node_, bytes);
    offset_ = 0;
  }
  layout_ = layout;
}

void TensorND::set_storage(TensorStorage storage, const TensorLayout& layout, ptrdiff_t offset) {
  const TensorLayout::Span span = layout.span();
  if (layout.is_empty()) offset = 0;
  if (offset + span.low_byte < 0 || static_cast<size_t>(offset + span.high_byte) > storage.size) {
    fail("a tensor of shape {} reaches over bytes [{}, {}) of a storage of {}", layout.to_string(),
         offset + span.low_byte, offset + span.high_byte, storage.size);
  }
  if (!layout.is_empty() &&
      reinterpret_cast<uintptr_t>(storage.data.get() + offset) % layout.dtype.size() != 0) {
    fail("the address of a {} tensor must be a multiple of {}", layout.dtype.name(), layout.dtype.size());
  }
  storage_ = std::move(storage);
  layout_ = layout;
  offset_ = offset;
}

void TensorND::queue_copy(const TensorND& source, bool resize) {
  if (&source == this) return;
  if (!comp_node_.valid() && (is_host_tensor_ || resize)) set_comp_node(source.comp_node_);
  if (resize) {
    set_dtype(source.dtype());
    set_shape(source.shape());
  } else if (dtype() != source.dtype() || shape() != source.shape()) {
    fail("cannot copy {} {} into {} {}", source.dtype().name(), source.shape().to_string(), dtype().name(),
         shape().to_string());
  }
  if (empty()) return;
  if ((is_host_tensor_ && source.is_host_tensor_) || !comp_node_.valid() || !source.comp_node_.valid()) {
    comp_node_.sync();
    source.comp_node_.sync();
    return copy_elements(*this, source);
  }
  // The source's queue does the copy, since a callback's tensor is valid only for work queued there.
  make_wait(source.comp_node_, comp_node_);
  PendingCopies::enqueue(source.comp_node_, *this, source);
  make_wait(comp_node_, source.comp_node_);
}

template <bool kHost>
BasicTensorND<kHost> BasicTensorND<kHost>::make_proxy(const TensorND& source) {
  BasicTensorND proxy(source.comp_node());
  if (proxy.in_host_memory() != source.in_host_memory()) {
    if (kHost) fail("a tensor in the memory of {} has no host proxy", source.comp_node().to_string());
    proxy.comp_node(CompNode::default_cpu());
  }
  proxy.reset(source.storage(), source.layout(), source.raw_ptr() - source.storage().data.get());
  return proxy;
}

template <bool kHost>
BasicTensorND<kHost> BasicTensorND<kHost>::operator[](std::initializer_list<Slice> slices) const {
  SubTensorSpec part = SubTensorSpec::make_from_layout(layout());
  int axis = 0;
  for (const Slice& slice : slices) part.merge_with(slice.apply(part.layout(), axis++));
  return sub(part);
}

template class BasicTensorND<true>;
template class BasicTensorND<false>;

}  // namespace inlay
