#pragma once

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Joins vars along an axis. If the config names a comp node, they may live on others.
struct Concat {
  static SymbolVar make(const SymbolVarArray& inputs, int axis, const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr
