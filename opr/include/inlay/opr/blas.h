#pragma once

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// NumPy's matrix product: the axes before the last two broadcast, and a vector stands for one row of `a`
/// or one column of `b`, which the result does not keep. Integers wrap.
SymbolVar matmul(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});

struct MatrixMulParam {
  bool transposeA = false;
  bool transposeB = false;
};

/// The product of two matrices.
struct MatrixMul {
  using Param = MatrixMulParam;

  static SymbolVar make(SymbolVar a, SymbolVar b, const Param& param = {},
                        const OperatorNodeConfig& config = {});
};

/// The inner product of two vectors, with the shape {1}.
struct Dot {
  static SymbolVar make(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr
