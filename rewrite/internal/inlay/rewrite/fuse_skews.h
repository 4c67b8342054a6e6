#pragma once

#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Attention with relative positions shifts each row of a matrix by padding it, reshaping it to rows that are
/// one longer or shorter, and slicing. That chain becomes one step, which unlike the reshapes can be tiled by
/// rows.
Program fuse_skews(Program program, const KernelTest& has_kernel);

}  // namespace inlay::rewrite
