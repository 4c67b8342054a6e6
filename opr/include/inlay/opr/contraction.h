#pragma once

// Operators made of matrix products.

#include <string_view>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// `alpha * a * b + beta * c` for matrices. `c` broadcasts to the product, and may be an empty handle.
struct Gemm {
  struct Param {
    float alpha = 1;
    float beta = 1;
    bool transpose_a = false;
    bool transpose_b = false;
  };
  static SymbolVar make(SymbolVar a, SymbolVar b, SymbolVar c, const Param& param,
                        const OperatorNodeConfig& config = {});
};

/// NumPy's einsum, as in "bij,bjk->bik". Operands are contracted from left to right.
SymbolVar einsum(std::string_view equation, const SymbolVarArray& inputs,
                 const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
