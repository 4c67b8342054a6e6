#pragma once

#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Readies a matrix product for being tiled along its sum, if a few rows of its left operand take at least
/// `least_bytes`. Its epilogue becomes a step of its own, and a flattened image is summed line by line.
/// Counts those products in `sites`.
Program expose_sums(Program program, size_t least_bytes, const KernelTest& has_kernel, WeightCache& cache,
                    size_t& sites);

}  // namespace inlay::rewrite
