#pragma once

#include <deque>
#include <mutex>

#include "driver/context.h"

namespace inlay::opencl {

/// One stream of a device: an in-order command queue.
class Queue final : public Accelerator {
 public:
  explicit Queue(std::shared_ptr<Context> context);
  ~Queue() override;

  Context& context() const { return *context_; }
  /// Starts a kernel whose arguments are set.
  void launch(cl_kernel kernel, size_t items, size_t items_in_group);
  /// Where the next kernel may leave a `Fault`.
  Memory::Place watch_fault();
  /// Stands for the buffer of a tensor without elements.
  cl_mem any_buffer() const { return context_->memory().find(fault_).buffer; }

  void* allocate(size_t bytes, size_t alignment) override;
  void release(void* address) override;
  void copy_to_device(void* address, const void* host, size_t bytes) override;
  void copy_to_host(void* host, const void* address, size_t bytes) override;
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request, const Backend& cpu) override;
  const Abilities* abilities(const Abilities& cpu) const override;

  std::shared_ptr<Accelerator> make_stream() override;
  FencePtr mark() override;
  void wait_for(const Fence& fence) override;
  void upload(void* address, const TensorStorage& host) override;
  std::function<void()> take_check() override;
  void finish() override;

 private:
  class Marker;
  /// The host's bytes of a copy that may still be running.
  struct Upload {
    TensorStorage bytes;
    std::shared_ptr<const Marker> end;
  };

  std::shared_ptr<const Marker> add_marker();
  void write(void* address, const void* host, size_t bytes, bool blocks);
  void read(void* host, const void* address, size_t bytes, bool blocks);
  /// Keeps host memory alive until the work so far is done.
  void hold(const TensorStorage& bytes);

  std::shared_ptr<Context> context_;
  const Api& api_;
  Handle<cl_command_queue> handle_;
  std::byte* fault_;
  std::atomic<bool> is_fault_watched_ = false;
  std::atomic<size_t> launches_ = 0;

  std::mutex uploads_mutex_;
  std::deque<Upload> uploads_;
  size_t upload_bytes_ = 0;
};

}  // namespace inlay::opencl
