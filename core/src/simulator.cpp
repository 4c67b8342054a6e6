#include "inlay/core/simulator.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "inlay/core/fail.h"
#include "inlay/core/fork.h"
#include "inlay/core/kernel.h"

namespace inlay {

// A device address points into a mapping without any access rights, and stands for the same place in
// a second, ordinary mapping that only the simulator knows.
struct Simulator::State {
  struct Allocation {
    size_t size;
    std::byte* mapping;
    size_t mapping_size;
    /// From a device address to the real one.
    size_t distance;
  };

  std::byte* translate(const void* address, size_t bytes) {
    if (bytes == 0) return nullptr;
    const auto* const first = static_cast<const std::byte*>(address);
    const std::lock_guard lock(mutex);
    auto allocation = allocations.upper_bound(first);
    if (allocation == allocations.begin() ||
        first + bytes > (--allocation)->first + allocation->second.size) {
      fail("the simulator was given {} bytes at {}, which are not its memory", bytes, address);
    }
    return const_cast<std::byte*>(first) + allocation->second.distance;
  }

  DeviceTensorND translate(const DeviceTensorND& tensor) {
    const TensorLayout::Span span = tensor.layout().span();
    std::byte* const lowest = translate(tensor.raw_ptr() + span.low_byte, span.dist_byte());
    return DeviceTensorND::borrow(lowest - span.low_byte, tensor.layout());
  }

  void delay() {
    if (options.max_delay.count() <= 0) return;
    std::unique_lock lock(mutex);
    const auto length = std::uniform_int_distribution<int64_t>(0, options.max_delay.count())(random);
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(length));
  }

  SimulatorOptions options;
  ForkSafeMutex mutex;
  std::mt19937 random;
  std::map<const std::byte*, Allocation> allocations;
  size_t bytes_in_use = 0;
  std::atomic<size_t> bytes_to_device = 0;
  std::atomic<size_t> bytes_to_host = 0;
};

class Simulator::TranslatingKernel final : public Kernel {
 public:
  TranslatingKernel(State& state, std::unique_ptr<Kernel> inner) : state_(state), inner_(std::move(inner)) {}

  Dim workspace_bytes() const override { return inner_->workspace_bytes(); }
  bool packs(size_t input) const override { return inner_->packs(input); }
  void prepare(WeightCache& cache) override { inner_->prepare(cache); }

  void run(KernelContext& context) const override {
    // Kept between calls, so that later runs allocate nothing.
    thread_local std::vector<DeviceTensorND> tensors;
    thread_local std::vector<DeviceTensorND*> arguments;
    tensors.clear();
    arguments.clear();
    for (const DeviceTensorND* input : context.inputs) tensors.push_back(state_.translate(*input));
    for (const DeviceTensorND* output : context.outputs) tensors.push_back(state_.translate(*output));
    for (DeviceTensorND& tensor : tensors) arguments.push_back(&tensor);
    const std::span<DeviceTensorND* const> all(arguments);
    const size_t workspace = context.workspace.size();
    KernelContext real{all.first(context.inputs.size()),
                       all.subspan(context.inputs.size()),
                       {state_.translate(context.workspace.data(), workspace), workspace},
                       context.dims,
                       CompNode::default_cpu(),
                       context.piece};
    state_.delay();
    inner_->run(real);
    // An output that the kernel sized itself is in host memory so far.
    for (size_t i = 0; i < real.outputs.size(); ++i) {
      const DeviceTensorND& made = real.output(i);
      if (made.shape() == context.output(i).shape()) continue;
      const DeviceTensorND kept = state_.translate(context.shape_alloc(i, made.shape()));
      if (!made.empty()) std::memcpy(kept.raw_ptr(), made.raw_ptr(), made.layout().span().dist_byte());
    }
    tensors.clear();
  }

 private:
  State& state_;
  std::unique_ptr<Kernel> inner_;
};

Simulator::Simulator(SimulatorOptions options)
    : Device({.alignment = options.alignment, .capacity = options.capacity}),
      state_(std::make_unique<State>()) {
  state_->random.seed(options.seed);
  state_->options = std::move(options);
}

Simulator::~Simulator() {
  for (const auto& [address, allocation] : state_->allocations)
    munmap(allocation.mapping, allocation.mapping_size);
}

Simulator::Traffic Simulator::traffic() const { return {state_->bytes_to_device, state_->bytes_to_host}; }

void* Simulator::allocate(size_t bytes, size_t alignment) {
  const std::lock_guard lock(state_->mutex);
  if (bytes > state_->options.capacity - state_->bytes_in_use) return nullptr;
  const size_t grain = std::max(alignment, static_cast<size_t>(sysconf(_SC_PAGESIZE)));
  const size_t half = (bytes + grain) / grain * grain;
  const size_t mapping_size = 2 * half + grain;
  void* const mapping = mmap(nullptr, mapping_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  void* aligned = mapping;
  size_t room = mapping_size;
  auto* const address = static_cast<std::byte*>(std::align(grain, 2 * half, aligned, room));
  if (mprotect(address + half, half, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, mapping_size);
    return nullptr;
  }
  state_->allocations[address] = {bytes, static_cast<std::byte*>(mapping), mapping_size, half};
  state_->bytes_in_use += bytes;
  return address;
}

void Simulator::release(void* address) {
  const std::lock_guard lock(state_->mutex);
  const auto entry = state_->allocations.extract(static_cast<const std::byte*>(address));
  if (!entry) fail("the simulator cannot release {}, which it did not allocate", address);
  state_->bytes_in_use -= entry.mapped().size;
  munmap(entry.mapped().mapping, entry.mapped().mapping_size);
}

void Simulator::copy_to_device(void* address, const void* host, size_t bytes) {
  state_->delay();
  if (bytes > 0) std::memcpy(state_->translate(address, bytes), host, bytes);
  state_->bytes_to_device += bytes;
}

void Simulator::copy_to_host(void* host, const void* address, size_t bytes) {
  state_->delay();
  if (bytes > 0) std::memcpy(host, state_->translate(address, bytes), bytes);
  state_->bytes_to_host += bytes;
}

std::unique_ptr<Kernel> Simulator::make_kernel(const KernelRequest& request, const Backend& cpu) {
  if (state_->options.missing_operators.contains(request.op->name())) return nullptr;
  std::unique_ptr<Kernel> inner = cpu.make_kernel(request);
  return inner ? std::make_unique<TranslatingKernel>(*state_, std::move(inner)) : nullptr;
}

}  // namespace inlay
