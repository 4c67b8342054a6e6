#pragma once

#include "inlay/core/program.h"
#include "inlay/opr/formula.h"

namespace inlay::rewrite {

/// The node's output as a constant that can be read in pieces, if its operator is a view or elementwise.
/// All its inputs must be constants.
ConstantPtr fold_piecewise(const Program& program, const Node& node);

/// A formula of constants that are not empty, as such a constant.
ConstantPtr folded(opr::Formula formula, std::vector<ConstantPtr> inputs, const Backend& cpu);

}  // namespace inlay::rewrite
