#pragma once

#include "inlay/core/program.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Where views that only split or reorder rows stand between a matrix product and elementwise maths, applies
/// them to the product's left operand instead, so that the maths can become its epilogue. A product
/// between reshapes that merge and split axes of varying extents works on those axes unmerged.
/// Needs a placed and pruned program, and leaves the replaced nodes to be pruned.
Program hoist_views(Program program, const KernelTest& has_kernel);

}  // namespace inlay::rewrite
