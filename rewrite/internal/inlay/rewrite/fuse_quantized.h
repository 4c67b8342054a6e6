#pragma once

#include "inlay/core/program.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Has the operators between a dequantisation and a quantisation work on the 8-bit tensors: products and
/// pools become integer ones, and what only moves elements moves the codes. Elementwise maths is left to
/// `fuse`. Gathers and left factors of products that would widen an encoded constant whole get a form that
/// does not. Needs a placed and pruned program, and leaves nodes to be pruned.
Program fuse_quantized(Program program, const KernelTest& has_kernel, WeightCache& cache);

}  // namespace inlay::rewrite
