#pragma once

#include "inlay/core/program.h"
#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Has convolutions and pools pad for themselves, where all readers of a constant padding can do so with the
/// same result. Needs a placed and pruned program, and leaves the paddings to be pruned.
Program fold_padding(Program program, const KernelTest& has_kernel);

}  // namespace inlay::rewrite
