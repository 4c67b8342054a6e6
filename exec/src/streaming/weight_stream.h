#pragma once

#include "inlay/core/parallel.h"
#include "inlay/exec/plan.h"

namespace inlay::exec {

/// Carries out a plan's transfers.
class WeightStream {
 public:
  WeightStream() = default;
  WeightStream(const WeightStream&) = delete;
  WeightStream& operator=(const WeightStream&) = delete;
  virtual ~WeightStream() = default;

  /// To be offered while kernels run. Null if no helper is to read.
  virtual SideWork* side_work() { return nullptr; }

  virtual void begin_run() = 0;
  /// Gives up the transfers that end here or earlier.
  virtual void advance_to(size_t transfer) = 0;
  /// Transfers must be asked for in their order. The next kernel finds this one at the address that is
  /// returned. Throws the error of a read.
  virtual std::byte* await(size_t transfer) = 0;
  /// For the next kernel, outside the order of transfers.
  virtual void read_now(WeightId weight, const WeightSlice& slice, std::byte* target) const = 0;
  /// Does the work of a gather along `axis` of the table, whose tensor the context lacks.
  virtual void look_up(ValueId table, size_t axis, const KernelContext& context) const = 0;
  /// Returns when nothing writes the window any more. It may be called at any time.
  virtual void end_run() = 0;
};

}  // namespace inlay::exec
