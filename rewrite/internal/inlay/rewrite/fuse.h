#pragma once

#include "inlay/core/program.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Joins elementwise operators into one formula, and makes that the epilogue of a convolution or matrix
/// product where it can. A value with any reader outside its group, such as a callback, stays.
/// Needs a placed program. A group is left as it is unless `has_kernel` holds for the node that it becomes.
Program fuse(Program program, const KernelTest& has_kernel);

}  // namespace inlay::rewrite
