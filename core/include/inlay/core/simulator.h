#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>

#include "inlay/core/device.h"

namespace inlay {

struct SimulatorOptions {
  size_t alignment = 256;
  size_t capacity = size_t{16} << 30;
  /// Each kernel and copy first sleeps for a seeded random time up to this.
  std::chrono::microseconds max_delay{0};
  uint32_t seed = 0;
  /// Names of operators that it has no kernel for, such as "softmax".
  std::set<std::string, std::less<>> missing_operators;
};

/// A simulated accelerator, for testing placement and reuse without hardware. It runs the CPU's kernels
/// on its own queue, in memory whose addresses fault when host code touches them.
class Simulator final : public Device {
 public:
  struct Traffic {
    size_t bytes_to_device = 0;
    size_t bytes_to_host = 0;
  };

  explicit Simulator(SimulatorOptions options = {});
  ~Simulator() override;

  /// What has been copied since the simulator was made.
  Traffic traffic() const;

  void* allocate(size_t bytes, size_t alignment) override;
  void release(void* address) override;
  void copy_to_device(void* address, const void* host, size_t bytes) override;
  void copy_to_host(void* host, const void* address, size_t bytes) override;
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request, const Backend& cpu) override;
  const Abilities* abilities(const Abilities& cpu) const override { return &cpu; }

 private:
  struct State;
  class TranslatingKernel;
  std::unique_ptr<State> state_;
};

}  // namespace inlay
