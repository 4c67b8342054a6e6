#pragma once

#include <compare>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace inlay {

class Device;

/// A device with one in-order asynchronous queue. A cheap handle: nodes last as long as the process.
class CompNode {
 public:
  /// MegEngine's number for the stream that it keeps for copies. Here it is a stream like any other.
  struct Stream {
    static constexpr int COPY = -1;
  };

  CompNode() = default;

  /// "cpu0", "cpu1", ... are queues over host memory; "sim0", "sim1", ... are simulated accelerators.
  /// "opencl0", "opencl1", ... are OpenCL's devices, and "gpu0", "gpu1", ... name those that are GPUs.
  /// MegEngine's "xpuN" means "cpuN", and its "xpux" and "cpux" mean "cpu0".
  /// "cpu0:1" is stream 1 of "cpu0", and "cpu0:0" is "cpu0" itself.
  static CompNode load(std::string_view name);
  /// Makes a device known to `load` under a name that is not yet in use.
  static CompNode add(std::string name, std::shared_ptr<Device> device);
  static CompNode default_cpu();

  bool valid() const { return entry_ != nullptr; }
  const std::string& to_string() const;
  Device& device() const;
  /// Whether host code may touch this node's memory.
  bool is_host() const;
  size_t get_mem_addr_alignment() const;
  /// Blocks until the queue is empty.
  void sync() const;
  /// Another queue over the same memory. Every node is its device's stream 0 unless it was made here or
  /// loaded with a stream's number. Only the built-in devices have other streams.
  CompNode change_stream(int stream) const;

  friend bool operator==(CompNode a, CompNode b) = default;
  /// By name, so that maps of nodes have one order in every process.
  friend std::strong_ordering operator<=>(CompNode a, CompNode b) { return a.to_string() <=> b.to_string(); }

 private:
  struct Entry;
  class Registry;
  explicit CompNode(const Entry* entry) : entry_(entry) {}

  const Entry* entry_ = nullptr;
};

}  // namespace inlay
