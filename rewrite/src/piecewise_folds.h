#pragma once

#include "inlay/core/program.h"

namespace inlay::rewrite {

/// The node's output as a constant that can be read in pieces, if its operator is a view or elementwise.
/// All its inputs must be constants.
ConstantPtr fold_piecewise(const Program& program, const Node& node);

}  // namespace inlay::rewrite
