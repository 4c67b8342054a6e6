#pragma once

#include <map>
#include <vector>

#include "frame.h"
#include "inlay/exec/weight_feed.h"
#include "weight_stream.h"

namespace inlay::exec {

/// Calls the kernels of those steps whose weights are not all resident.
class StreamedSteps final : private WeightFeed {
 public:
  StreamedSteps(const Frame& frame, int threads);

  void begin_run();
  void end_run() { stream_->end_run(); }

  bool serves(size_t step) const { return first_transfers_[step] < first_transfers_[step + 1]; }
  /// In place of `kernel.run(context)`.
  void run(size_t step, const Kernel& kernel, const KernelContext& context);
  /// Must follow each step that is served, also one whose kernel had nothing to do.
  void finish(size_t step);

 private:
  bool supplies(size_t input) const override;
  void run(const Kernel& kernel, const Operator& op, KernelContext& call, size_t operand,
           size_t input) override;

  void run_tile(const Kernel& kernel, KernelContext call, size_t end);
  /// Awaits the next transfer.
  std::byte* take() { return stream_->await(next_++); }
  ValueId value_of(size_t input) const { return plan_.schedule.steps[step_].inputs[input]; }

  const Frame& frame_;
  const Plan& plan_;
  const std::vector<Transfer>& transfers_;
  std::unique_ptr<WeightStream> stream_;
  /// By step, and one more.
  std::vector<size_t> first_transfers_;
  /// By step, for those that are run in tiles.
  std::map<size_t, Split> splits_;

  /// The first transfer that the run has not asked for.
  size_t next_ = 0;

  // The rest is about the step that is running. The vectors are by input.
  size_t step_ = 0;
  std::vector<const DeviceTensorND*> inputs_;
  std::vector<DeviceTensorND> tensors_;
  std::vector<const Transfer*> fed_;
  std::byte* shared_place_ = nullptr;
  std::vector<const DeviceTensorND*> call_inputs_;
  std::vector<DeviceTensorND> tiles_;
  std::vector<Piece::Place> places_;
};

}  // namespace inlay::exec
