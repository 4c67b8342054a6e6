#pragma once

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// `dest = alpha * dest + beta * delta + bias`, in each run that needs the result, which is the new value.
/// Every other reader of `dest` gets the old value, and runs first.
struct AddUpdate {
  struct Param {
    double alpha = 1;
    double beta = 1;
    double bias = 0;
  };

  /// `dest` is a contiguous `SharedDeviceTensor`, or the result of an `AddUpdate`. `delta` has its dtype, and
  /// broadcasts to its shape.
  static SymbolVar make(SymbolVar dest, SymbolVar delta, const Param& param,
                        const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar dest, SymbolVar delta) { return make(dest, delta, {}); }
};

}  // namespace inlay::opr
