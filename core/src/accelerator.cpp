#include "inlay/core/accelerator.h"

#include <exception>

namespace inlay {
namespace {

/// It passes in two stages: the device's thread reaches the point and sets a fence, and the device reaches
/// the fence.
class FenceEvent final : public DeviceEvent {
 public:
  FenceEvent(Accelerator& device, std::unique_ptr<DeviceEvent> reached)
      : device_(device), reached_(std::move(reached)) {}

  void record() override {
    device_.enqueue([&device = device_, point = point_] {
      try {
        *point = {device.mark()};
      } catch (...) {
        *point = {nullptr, std::current_exception()};
      }
    });
    reached_->record();
  }

  void host_wait() override {
    if (const FencePtr set = fence()) set->host_wait();
  }

  /// Null if it was never recorded.
  FencePtr fence() const {
    reached_->host_wait();
    if (point_->error) std::rethrow_exception(point_->error);
    return point_->fence;
  }

 private:
  struct Point {
    FencePtr fence;
    std::exception_ptr error;
  };

  Accelerator& device_;
  std::unique_ptr<DeviceEvent> reached_;
  /// Shared with the task, which may outlast the event.
  std::shared_ptr<Point> point_ = std::make_shared<Point>();
};

}  // namespace

Accelerator* Accelerator::of(CompNode comp_node) {
  return comp_node.valid() && !comp_node.is_host() ? dynamic_cast<Accelerator*>(&comp_node.device())
                                                   : nullptr;
}

void Accelerator::sync() {
  try {
    Device::sync();
  } catch (...) {
    // The caller may free what the device still reads.
    finish();
    throw;
  }
  finish();
}

std::unique_ptr<DeviceEvent> Accelerator::make_event() {
  return std::make_unique<FenceEvent>(*this, Device::make_event());
}

void wait_in_queue(Device& waiter, DeviceEvent& event) {
  auto* const accelerator = dynamic_cast<Accelerator*>(&waiter);
  const auto* const marked = dynamic_cast<const FenceEvent*>(&event);
  if (!accelerator || !marked) return event.host_wait();
  if (const FencePtr fence = marked->fence()) accelerator->wait_for(*fence);
}

}  // namespace inlay
