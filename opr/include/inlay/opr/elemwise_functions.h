#pragma once

// MegEngine's short names for elementwise maths, beside those in elemwise.h. Each gives MegEngine's result,
// also where the `Elemwise::Mode` of the same name gives another.

#include <concepts>

#include "inlay/opr/symbol_var.h"

namespace inlay {
namespace opr {

SymbolVar negate(SymbolVar x, const OperatorNodeConfig& config = {});
SymbolVar add(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
SymbolVar sub(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
SymbolVar mul(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
/// Rounds down.
SymbolVar floor_div(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
/// Has the dividend's sign, as `Mode::FMOD` does.
SymbolVar mod(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
/// `b` where `a` is above 0, else 0.
SymbolVar switch_gt0(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});

/// These convert integers to float32.
SymbolVar sin(SymbolVar x, const OperatorNodeConfig& config = {});
SymbolVar cos(SymbolVar x, const OperatorNodeConfig& config = {});
SymbolVar hswish(SymbolVar x, const OperatorNodeConfig& config = {});
SymbolVar div(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
SymbolVar powf(SymbolVar base, float exponent, const OperatorNodeConfig& config = {});

/// 1 or 0, in the operands' common dtype.
SymbolVar less_than(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
SymbolVar less_equal(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
SymbolVar eq(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});

SymbolVar not_(SymbolVar x, const OperatorNodeConfig& config = {});
SymbolVar and_(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
SymbolVar or_(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});
SymbolVar xor_(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config = {});

/// As `operand_beside`, but wide enough that `bytes < 300` holds.
SymbolVar comparand_beside(SymbolVar var, Scalar number);

}  // namespace opr

/// As `opr::less_than` and `opr::less_equal`. Templates, so that they give way to a program's own ordering of
/// vars.
template <std::same_as<SymbolVar> Var>
SymbolVar operator<(Var a, Var b) {
  return opr::less_than(a, b);
}
template <std::same_as<SymbolVar> Var>
SymbolVar operator<=(Var a, Var b) {
  return opr::less_equal(a, b);
}
template <std::same_as<SymbolVar> Var>
SymbolVar operator>(Var a, Var b) {
  return opr::less_than(b, a);
}
SymbolVar operator<(SymbolVar a, Number auto b) { return a < opr::comparand_beside(a, b); }
SymbolVar operator<=(SymbolVar a, Number auto b) { return a <= opr::comparand_beside(a, b); }
SymbolVar operator>(SymbolVar a, Number auto b) { return a > opr::comparand_beside(a, b); }
SymbolVar operator<(Number auto a, SymbolVar b) { return opr::comparand_beside(b, a) < b; }
SymbolVar operator<=(Number auto a, SymbolVar b) { return opr::comparand_beside(b, a) <= b; }
SymbolVar operator>(Number auto a, SymbolVar b) { return opr::comparand_beside(b, a) > b; }

}  // namespace inlay
