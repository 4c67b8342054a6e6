#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

namespace inlay {

class Abilities;
class Backend;
class Kernel;
struct KernelRequest;

struct DeviceTraits {
  /// Of every allocation and of every chunk in an arena. A power of two.
  size_t alignment = 64;
  /// Bytes left free after each chunk.
  size_t padding = 0;
  /// The most bytes that a plan's arena and constants may take together.
  std::optional<size_t> capacity;
  /// Whether host code may touch the device's addresses.
  bool host_memory = false;
};

/// A point in a device's queue.
class DeviceEvent {
 public:
  virtual ~DeviceEvent() = default;
  /// Moves the point behind all that is queued so far.
  virtual void record() = 0;
  /// Blocks the calling thread until the queue has passed the point.
  virtual void host_wait() = 0;
};

/// Memory, an in-order queue and kernels. Derive from it and pass the object to `CompNode::add`.
/// The queue and the events are ready-made, on one dedicated thread; override them together or not at all.
class Device {
 public:
  explicit Device(const DeviceTraits& traits);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device();

  const DeviceTraits& traits() const { return traits_; }

  /// Null when there is no room. These four may be called from any thread, and finish before they return.
  virtual void* allocate(size_t bytes, size_t alignment) = 0;
  virtual void release(void* address) = 0;
  virtual void copy_to_device(void* address, const void* host, size_t bytes) = 0;
  virtual void copy_to_host(void* host, const void* address, size_t bytes) = 0;

  /// The device's kernel for an operator, or null to have the operator run on the host.
  /// `cpu` offers the CPU's kernels, for a device that can run them.
  virtual std::unique_ptr<Kernel> make_kernel(const KernelRequest& request, const Backend& cpu) = 0;

  /// For inlay's own back ends: the strides, overwrites and packings that its kernels take. With null they
  /// must take the strides and overwrites that the CPU's do, and get their constants as they are.
  virtual const Abilities* abilities(const Abilities& /*cpu*/) const { return nullptr; }

  /// Runs `task` after all earlier ones. A task that a task enqueues runs at once.
  virtual void enqueue(std::function<void()> task);
  /// Waits for all tasks, and rethrows the first exception that one of them threw.
  virtual void sync();
  virtual std::unique_ptr<DeviceEvent> make_event();

 private:
  DeviceTraits traits_;
  std::unique_ptr<class TaskQueue> queue_;
};

}  // namespace inlay
