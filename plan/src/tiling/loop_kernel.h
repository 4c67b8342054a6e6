#pragma once

#include "inlay/core/kernel.h"

namespace inlay::plan {

/// The CPU's kernels, and one for loops that calls them.
class BackendWithLoops final : public Backend {
 public:
  explicit BackendWithLoops(const Backend& cpu) : cpu_(cpu) {}
  std::unique_ptr<Kernel> make_kernel(const KernelRequest& request) const override;

 private:
  const Backend& cpu_;
};

/// Whether the comp node's device takes that kernel, as those do that can run the CPU's.
bool runs_loops(CompNode comp_node, const Backend& cpu);

}  // namespace inlay::plan
