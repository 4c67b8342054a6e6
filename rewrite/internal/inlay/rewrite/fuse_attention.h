#pragma once

#include <functional>

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// Makes one step of two float32 matrix products with a softmax between them, along with the scalings, masks
/// and repeated heads around it. The result is laid out so that a transpose after it is dense.
/// Needs a placed and pruned program, and leaves the replaced nodes to be pruned.
Program fuse_attention(Program program, const std::function<bool(const Program&, const Node&)>& has_kernel);

}  // namespace inlay::rewrite
