#pragma once

#include "inlay/rewrite/kernel_test.h"

namespace inlay::rewrite {

/// Turns each instance or group norm of at least `least_bytes` into two passes, its moments and an
/// elementwise step, both of which can be tiled along any axis. Counts those norms in `sites`.
Program split_norms(Program program, size_t least_bytes, const KernelTest& has_kernel, size_t& sites);

}  // namespace inlay::rewrite
