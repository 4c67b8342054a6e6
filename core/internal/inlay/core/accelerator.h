#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "inlay/core/device.h"
#include "inlay/core/tensor.h"

namespace inlay {

/// A point in the work that an accelerator has been given.
class Fence {
 public:
  virtual ~Fence() = default;
  virtual void host_wait() const = 0;
};
using FencePtr = std::shared_ptr<const Fence>;

/// A device whose kernels only start their work: the tasks of its queue feed a second queue, in its driver.
/// Any thread may call the functions that it adds.
class Accelerator : public Device {
 public:
  struct Limits {
    /// A larger allocation is several buffers end to end, and no tensor may reach across two.
    size_t largest_buffer = 0;
    /// What it allocates for itself.
    size_t own_bytes = 0;
  };

  Accelerator(const DeviceTraits& traits, const Limits& limits) : Device(traits), limits_(limits) {}
  /// Null unless the node is an accelerator.
  static Accelerator* of(CompNode comp_node);

  const Limits& limits() const { return limits_; }

  /// Another queue over the same memory.
  virtual std::shared_ptr<Accelerator> make_stream() = 0;
  /// Behind all work that has been started.
  virtual FencePtr mark() = 0;
  /// Holds back later work. The host waits only for a fence of another device.
  virtual void wait_for(const Fence& fence) = 0;
  /// Starts a copy, and holds `host` until it is done.
  virtual void upload(void* address, const TensorStorage& host) = 0;
  /// After `finish`, the result throws if a kernel since the last call has met bad data, such as an index
  /// outside its axis. It is empty if none of them can.
  virtual std::function<void()> take_check() = 0;
  /// Waits for all work that has been started.
  virtual void finish() = 0;

  void sync() final;
  std::unique_ptr<DeviceEvent> make_event() final;

 private:
  Limits limits_;
};

/// In a task of `waiter`: holds back its later work until the event has passed.
void wait_in_queue(Device& waiter, DeviceEvent& event);

/// How `CompNode::load` reaches a kind of accelerator. Both functions throw `Unsupported` if there is no such
/// device.
struct AcceleratorDriver {
  /// From "gpu0" to "opencl1".
  std::string (*resolve_alias)(std::string_view alias);
  std::shared_ptr<Accelerator> (*open)(std::string_view name);
};

}  // namespace inlay

/// Its address is null in a program without the OpenCL layer.
extern "C" [[gnu::weak]] const inlay::AcceleratorDriver inlay_opencl_driver;
