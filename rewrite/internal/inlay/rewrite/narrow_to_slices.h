#pragma once

#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Computes only the part of each tensor that later slices keep, as far up as the operators' splits reach.
/// Absent if that saves no work. It runs after fusion, whose patterns the slices would break.
std::optional<Program> narrow_to_slices(const Program& program, const KernelTest& has_kernel,
                                        WeightCache& cache);

}  // namespace inlay::rewrite
