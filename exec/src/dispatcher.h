#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "inlay/core/device.h"
#include "inlay/core/float_mode.h"
#include "step_runner.h"

namespace inlay::exec {

/// Takes a bound frame through its plan's sequence, and calls the callbacks on the way.
class Dispatcher {
 public:
  Dispatcher(PlanSource& source, Frame& frame, const std::atomic<bool>& is_cancelled, States& states);

  /// Whether the calling thread may run the kernels itself.
  bool is_all_on_host() const;
  /// Must come before either of the next two.
  void begin_run(AllocationMeter* meter) { runner_.begin_run(meter); }
  /// Runs every step on the calling thread.
  void run_here();
  /// Queues every step on its comp node. What a callback or a receiver throws here ends the run early.
  void enqueue();
  /// Waits for all that is queued. Returns, once, the first error from a queue.
  std::exception_ptr drain();

 private:
  template <class Launch>
  void walk(const Launch& launch, bool is_queued);
  void call_back(size_t index, const PlanSource::Callback& callback, bool is_queued);
  void take_callers_mode();
  void run_step(size_t index);
  void run_queued(size_t index);
  void record_error(std::exception_ptr error);

  PlanSource& source_;
  Frame& frame_;
  const Schedule& schedule_;
  RunContext context_;
  StepRunner runner_;
  /// By step: marks the end of one that another queue waits for.
  std::vector<std::unique_ptr<DeviceEvent>> finished_;
  /// By step: the callback of an output that has one.
  std::vector<const PlanSource::Callback*> callbacks_;

  /// The floating-point mode in which the present run's steps run.
  FloatMode mode_ = FloatMode::standard();
  std::atomic<bool> has_failed_ = false;
  std::mutex error_mutex_;
  std::exception_ptr error_;
};

}  // namespace inlay::exec
