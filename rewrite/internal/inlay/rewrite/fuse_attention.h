#pragma once

#include "inlay/core/program.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Makes one step of two float32 matrix products with a softmax between them, along with the scalings, masks
/// and repeated heads around it. The result is laid out so that a transpose after it is dense.
/// Needs a placed and pruned program, and leaves the replaced nodes to be pruned.
Program fuse_attention(Program program, const KernelTest& has_kernel);

}  // namespace inlay::rewrite
