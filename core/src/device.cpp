#include "inlay/core/device.h"

#include <atomic>
#include <bit>

#include "inlay/core/fail.h"
#include "task_queue.h"

namespace inlay {
namespace {

class TicketEvent final : public DeviceEvent {
 public:
  explicit TicketEvent(TaskQueue& queue) : queue_(queue) {}
  void record() override { ticket_ = queue_.ticket(); }
  void host_wait() override { queue_.wait_for(ticket_); }

 private:
  TaskQueue& queue_;
  std::atomic<uint64_t> ticket_ = 0;
};

}  // namespace

Device::Device(const DeviceTraits& traits) : traits_(traits), queue_(std::make_unique<TaskQueue>()) {
  if (!std::has_single_bit(traits.alignment)) {
    fail("a device's alignment must be a power of two, not {}", traits.alignment);
  }
}

Device::~Device() = default;

void Device::enqueue(std::function<void()> task) { queue_->push(std::move(task)); }

void Device::sync() {
  queue_->wait_for(queue_->ticket());
  queue_->rethrow_error();
}

std::unique_ptr<DeviceEvent> Device::make_event() { return std::make_unique<TicketEvent>(*queue_); }

}  // namespace inlay
