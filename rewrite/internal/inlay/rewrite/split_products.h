#pragma once

#include "inlay/core/kernel.h"
#include "inlay/core/program.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Where views deal out the columns of a matrix product with constant weights, as they do for Q, K and V of a
/// joint projection, gives each share a product of its own. The shares then die one by one and can be
/// overwritten, and at most a reshape and a transpose lie between each product and its readers.
/// Needs a placed and pruned program, and leaves the replaced nodes to be pruned.
Program split_products(Program program, const KernelTest& has_kernel, WeightCache& cache);

}  // namespace inlay::rewrite
