#include "driver/queue.h"

#include "inlay/core/fail.h"
#include "kernels/families.h"

namespace inlay::opencl {
namespace {

/// A GPU's cache line.
constexpr size_t kAlignment = 128;
/// The host runs this far ahead of the device's copies at most.
constexpr size_t kMostUploadBytes = 32 << 20;
/// A driver may hold work back until it is flushed, and a flush costs as much as several launches.
constexpr size_t kLaunchesInFlush = 16;

/// Calls `visit(place, bytes before it, its bytes)` for each buffer that the range lies in.
template <class Visit>
void for_each_buffer(Memory& memory, const void* address, size_t bytes, const Visit& visit) {
  for (size_t done = 0, count = 0; done < bytes; done += count) {
    const Memory::Place place = memory.find(static_cast<const std::byte*>(address) + done);
    count = std::min(place.room, bytes - done);
    visit(place, done, count);
  }
}

void report(const Fault& fault) {
  if (fault.kind == Fault::Kind::kIndex)
    fail("index {} is outside axis {}, of extent {}", fault.value, fault.axis, fault.limit);
  if (fault.kind == Fault::Kind::kLength)
    fail("a sequence has the length {}, where the cache allows 1 to {}", fault.value, fault.limit);
}

}  // namespace

class Queue::Marker final : public Fence {
 public:
  Marker(std::shared_ptr<Context> context, cl_event event)
      : context_(std::move(context)), event_(event, context_->api().release_event) {}

  const Context& context() const { return *context_; }
  cl_event event() const { return event_.get(); }

  bool has_passed() const {
    cl_int state = CL_QUEUED;
    context_->check(context_->api().get_event_info(event(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                                                   &state, nullptr),
                    "tell how far it is");
    // A negative state is the error of the work itself.
    context_->check(std::min(state, CL_SUCCESS), "finish its work");
    return state == CL_COMPLETE;
  }

  void host_wait() const override {
    cl_event awaited = event();
    context_->check(context_->api().wait_for_events(1, &awaited), "finish its work");
  }

 private:
  std::shared_ptr<Context> context_;
  Handle<cl_event> event_;
};

Queue::Queue(std::shared_ptr<Context> context)
    : Accelerator({.alignment = kAlignment, .capacity = context->info().memory},
                  {.largest_buffer = context->largest_buffer(), .own_bytes = Context::kFaultBytes}),
      context_(std::move(context)),
      api_(context_->api()),
      handle_(context_->make_queue()),
      fault_(context_->take_fault()) {
  const Fault none{};
  write(fault_, &none, sizeof none, true);
}

Queue::~Queue() { api_.finish(handle_.get()); }

void* Queue::allocate(size_t bytes, size_t alignment) {
  return context_->memory().allocate(bytes, alignment);
}

void Queue::release(void* address) {
  if (!is_forked()) context_->memory().release(address);
}

void Queue::write(void* address, const void* host, size_t bytes, bool blocks) {
  for_each_buffer(
      context_->memory(), address, bytes, [&](const Memory::Place& place, size_t done, size_t count) {
        context_->check(
            api_.enqueue_write_buffer(handle_.get(), place.buffer, blocks, place.offset, count,
                                      static_cast<const std::byte*>(host) + done, 0, nullptr, nullptr),
            "copy from the host");
      });
}

void Queue::read(void* host, const void* address, size_t bytes, bool blocks) {
  for_each_buffer(
      context_->memory(), address, bytes, [&](const Memory::Place& place, size_t done, size_t count) {
        context_->check(api_.enqueue_read_buffer(handle_.get(), place.buffer, blocks, place.offset, count,
                                                 static_cast<std::byte*>(host) + done, 0, nullptr, nullptr),
                        "copy to the host");
      });
}

void Queue::copy_to_device(void* address, const void* host, size_t bytes) {
  write(address, host, bytes, true);
  // A blocking write only promises that the host's bytes have been taken, and another queue may read next.
  context_->check(api_.finish(handle_.get()), "copy from the host");
}

void Queue::copy_to_host(void* host, const void* address, size_t bytes) { read(host, address, bytes, true); }

void Queue::hold(const TensorStorage& bytes) {
  const std::lock_guard lock(uploads_mutex_);
  try {
    uploads_.push_back({bytes, add_marker()});
  } catch (...) {
    api_.finish(handle_.get());
    throw;
  }
  upload_bytes_ += bytes.size;
  while (uploads_.size() > 1 && (upload_bytes_ > kMostUploadBytes || uploads_.front().end->has_passed())) {
    if (!uploads_.front().end->has_passed()) uploads_.front().end->host_wait();
    upload_bytes_ -= uploads_.front().bytes.size;
    uploads_.pop_front();
  }
}

void Queue::upload(void* address, const TensorStorage& host) {
  write(address, host.data.get(), host.size, false);
  hold(host);
}

void Queue::launch(cl_kernel kernel, size_t items, size_t items_in_group) {
  context_->check(api_.enqueue_nd_range_kernel(handle_.get(), kernel, 1, nullptr, &items, &items_in_group, 0,
                                               nullptr, nullptr),
                  "start a kernel");
  if (++launches_ % kLaunchesInFlush == 0) context_->check(api_.flush(handle_.get()), "start a kernel");
}

Memory::Place Queue::watch_fault() {
  is_fault_watched_ = true;
  return context_->memory().find(fault_);
}

std::function<void()> Queue::take_check() {
  static constexpr Fault kNoFault{};
  if (!is_fault_watched_.exchange(false)) return nullptr;
  const auto fault = std::make_shared<Fault>();
  read(fault.get(), fault_, sizeof(Fault), false);
  hold({std::reinterpret_pointer_cast<std::byte>(fault), sizeof(Fault)});
  write(fault_, &kNoFault, sizeof(Fault), false);
  return [fault] { report(*fault); };
}

std::shared_ptr<const Queue::Marker> Queue::add_marker() {
  expect_no_fork();
  cl_event event = nullptr;
  context_->check(api_.enqueue_marker_with_wait_list(handle_.get(), 0, nullptr, &event), "mark its queue");
  auto marker = std::make_shared<const Marker>(context_, event);
  // Another queue would wait for ever for a marker that the driver holds back.
  context_->check(api_.flush(handle_.get()), "mark its queue");
  return marker;
}

FencePtr Queue::mark() { return add_marker(); }

void Queue::wait_for(const Fence& fence) {
  const auto* const marker = dynamic_cast<const Marker*>(&fence);
  if (!marker || &marker->context() != context_.get()) return fence.host_wait();
  cl_event awaited = marker->event();
  context_->check(api_.enqueue_barrier_with_wait_list(handle_.get(), 1, &awaited, nullptr),
                  "wait for another queue");
}

void Queue::finish() {
  if (is_forked()) return;
  const std::lock_guard lock(uploads_mutex_);
  const cl_int status = api_.finish(handle_.get());
  uploads_.clear();
  upload_bytes_ = 0;
  context_->check(status, "finish its work");
}

std::shared_ptr<Accelerator> Queue::make_stream() { return std::make_shared<Queue>(context_); }

std::unique_ptr<Kernel> Queue::make_kernel(const KernelRequest& request, const Backend&) {
  return find_kernel(*this, request);
}

const Abilities* Queue::abilities(const Abilities& cpu) const { return &device_abilities(cpu); }

}  // namespace inlay::opencl
