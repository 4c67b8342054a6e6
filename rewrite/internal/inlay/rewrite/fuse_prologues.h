#pragma once

#include "inlay/core/program.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Has a pointwise convolution apply the per-channel maths in front of it, such as DenseNet's batch norm and
/// ReLU, as it reads. Only where that maths could not run in place. It comes after `fuse`, which has made the
/// maths one node. Wider windows are left alone, since they would repeat the work for every tap.
Program fuse_prologues(Program program, const KernelTest& has_kernel);

}  // namespace inlay::rewrite
