#pragma once

#include <mutex>
#include <optional>
#include <span>

#include "driver/queue.h"
#include "inlay/core/kernel.h"
#include "launch/source.h"

namespace inlay::opencl {

/// `GROUP` in common.cl. Every GPU takes so many, however many registers a kernel needs.
inline constexpr int64_t kGroupItems = 64;

/// Whether one work-item may do so many things in turn. With more it is slower than the host, and a GPU's
/// watchdog may end it.
bool is_short_for_an_item(const Dim& count);

inline int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// A source that has been compiled for a queue's device.
struct Compiled {
  Compiled(Queue& on, const Source& source)
      : queue(on), program(on.context().program(source.text())), slots(source.slots()), axes(source.axes()) {}

  Queue& queue;
  Program& program;
  size_t slots;
  size_t axes;
};

/// Takes the arguments of one of a program's kernels in their order, and then starts it.
class Launch {
 public:
  Launch(const Compiled& compiled, const char* kernel);

  /// For `TENSOR`.
  Launch& tensor(const TensorND& tensor);
  Launch& tensors(std::span<const DeviceTensorND* const> list);
  /// For `TENSOR(fault)`.
  Launch& fault();
  Launch& number(int64_t value) { return numbers({&value, 1}); }
  /// For a struct of ints.
  Launch& numbers(std::span<const int64_t> values);
  Launch& walk(const Walk& walk);
  /// For an `Offsets`.
  Launch& slots(const Slots& values) { return numbers(std::span(values).first(compiled_.slots)); }
  template <class T>
  Launch& value(const T& plain) {
    return bytes(&plain, sizeof plain);
  }

  /// The last group is filled up with items that have nothing to do.
  void over_items(int64_t count) { over_groups(divide_up(count, kGroupItems)); }
  void over_groups(int64_t count);

 private:
  Launch& bytes(const void* data, size_t size);
  Launch& place(cl_mem buffer, size_t offset);

  const Compiled& compiled_;
  Context& context_;
  std::unique_lock<std::mutex> lock_;
  cl_kernel kernel_;
  cl_uint next_ = 0;
};

/// A kernel with one program, which is compiled before the plan first runs.
class ProgramKernel : public Kernel {
 public:
  explicit ProgramKernel(Queue& queue) : queue_(queue) {}

  void prepare(WeightCache&) override { compiled_.emplace(queue_, source()); }

 protected:
  virtual Source source() const = 0;
  Launch launch(const char* kernel) const { return {compiled_.value(), kernel}; }
  Queue& queue() const { return queue_; }

 private:
  Queue& queue_;
  std::optional<Compiled> compiled_;
};

}  // namespace inlay::opencl
