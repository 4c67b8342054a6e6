#pragma once

#include <functional>

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// Has a pointwise convolution apply the per-channel maths in front of it, such as DenseNet's batch norm and
/// ReLU, as it reads. Only where that maths could not run in place. It comes after `fuse`, which has made the
/// maths one node. Wider windows are left alone, since they would repeat the work for every tap.
Program fuse_prologues(Program program, const std::function<bool(const Program&, const Node&)>& has_kernel);

}  // namespace inlay::rewrite
