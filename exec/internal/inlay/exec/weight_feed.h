#pragma once

#include "inlay/core/kernel.h"

namespace inlay {

/// Brings a loop those weights that are not among its inputs' tensors, each time that a stage needs them.
class WeightFeed {
 public:
  /// Whether the step's input is such a weight.
  virtual bool supplies(size_t input) const = 0;
  /// Does what `kernel.run(call)` would, with the step's `input` as the call's `operand`.
  virtual void run(const Kernel& kernel, const Operator& op, KernelContext& call, size_t operand,
                   size_t input) = 0;

 protected:
  ~WeightFeed() = default;
};

}  // namespace inlay
