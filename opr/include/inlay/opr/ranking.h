#pragma once

// Operators that find the greatest or least elements along an axis. Positions are int64.

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

struct ArgParam {
  int axis = 0;
  bool keep_dims = true;
  /// Whether the last of equal elements wins, rather than the first.
  bool last_of_equals = false;
};

/// The axis must not be empty. A NaN wins in both.
SymbolVar argmax(SymbolVar input, const ArgParam& param, const OperatorNodeConfig& config = {});
SymbolVar argmin(SymbolVar input, const ArgParam& param, const OperatorNodeConfig& config = {});

/// 1 at the first greatest element along the axis, and 0 elsewhere.
SymbolVar hardmax(SymbolVar input, int axis, const OperatorNodeConfig& config = {});

/// The `k` best elements along an axis, best first, and the earlier of equal ones first. NaN is greatest.
struct TopK {
  struct Param {
    int axis = -1;
    bool largest = true;
  };
  struct Result {
    SymbolVar values;
    SymbolVar indices;
  };
  /// `k` is an integer var of one element.
  static Result make(SymbolVar input, SymbolVar k, const Param& param, const OperatorNodeConfig& config = {});
};

}  // namespace inlay::opr
