#pragma once

#include <functional>

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// Has convolutions and pools pad for themselves, where all readers of a constant padding can do so with the
/// same result. Needs a placed and pruned program, and leaves the paddings to be pruned.
Program fold_padding(Program program, const std::function<bool(const Program&, const Node&)>& has_kernel);

}  // namespace inlay::rewrite
