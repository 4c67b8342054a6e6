#pragma once

#include "inlay/core/kernel.h"
#include "inlay/core/program.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Computes a wide hidden layer, between matrix products with constant weights, a part of its features at a
/// time. Each part goes through the second product and into the running sum before the next is made, so the
/// layer never exists whole. Only the weights' shapes decide, so results do not depend on the inputs' bounds.
/// Needs a placed and pruned program, and leaves the replaced nodes to be pruned.
Program split_hidden_layers(Program program, const KernelTest& has_kernel, WeightCache& cache);

}  // namespace inlay::rewrite
