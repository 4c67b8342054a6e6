#pragma once

#include <memory>
#include <vector>

#include "inlay/core/kernel.h"

namespace inlay {

/// The kernel for an operator on `comp_node`, or null if it has none there. Copies, refused views and
/// operators whose output's `values` are known always have one.
std::unique_ptr<Kernel> choose_kernel(const KernelRequest& request, CompNode comp_node, const Backend& cpu);

/// Runs one operator now, on the host, into new contiguous tensors.
std::vector<HostTensorND> evaluate(const OperatorPtr& op, std::span<const ConstantPtr> inputs,
                                   const Backend& cpu, int threads = 1);

/// The same for a built-in operator with one output, on tensors with any strides. The inputs' types need a
/// `constant` only where the kernel may make use of one.
HostTensorND evaluate(const OperatorPtr& op, std::span<const VarType> types,
                      std::span<const HostTensorND> inputs, const Backend& cpu);

}  // namespace inlay
