#pragma once

#include <cstdint>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Maths on broadcast operands, in place where that is safe. Integers wrap.
struct Elemwise {
  enum class Mode : uint8_t {
    // One number.
    ABS,
    NEGATE,
    SIGN,
    RELU,
    // One float.
    ACOS,
    ACOSH,
    ASIN,
    ASINH,
    ATAN,
    ATANH,
    CEIL,
    COS,
    COSH,
    ERF,
    EXP,
    EXPM1,
    FLOOR,
    GELU,       ///< By the error function.
    GELU_TANH,  ///< By the tanh approximation.
    H_SWISH,
    LOG,
    LOG1P,
    ROUND,  ///< Halves go to the even neighbour.
    SIGMOID,
    SILU,
    SIN,
    SINH,
    SOFTPLUS,
    SQRT,
    TAN,
    TANH,
    // One float, giving a bool.
    ISINF,
    ISNAN,
    // One bool or, bit by bit, one integer.
    NOT,
    // Two numbers. An integer divided by 0 gives 0, and so does the remainder.
    ADD,
    SUB,
    MUL,
    TRUE_DIV,  ///< Integers round towards 0.
    FLOOR_DIV,
    MOD,   ///< Has the divisor's sign.
    FMOD,  ///< Has the dividend's sign.
    POW,
    MAX,  ///< NaN if either is, as is MIN.
    MIN,
    // Two bools or, bit by bit, two integers.
    AND,
    OR,
    XOR,
    // Two integers. Counts outside the type's width shift every bit out.
    SHL,
    SHR,
    // Two of any type, giving a bool.
    EQ,
    LT,
    LEQ,
    // A bool and two of any type.
    WHERE,
    // Two floats.
    PRELU,  ///< The first, times the second where the first is negative.
  };

  /// Operands of different dtypes are converted as for `operator+`.
  static SymbolVar make(const SymbolVarArray& inputs, Mode mode, const OperatorNodeConfig& config = {});
};

/// Converts the elements. Floats become integers by truncation and saturation; anything but 0 is true.
struct TypeCvt {
  static SymbolVar make(SymbolVar input, DType dtype, const OperatorNodeConfig& config = {});
};

SymbolVar abs(SymbolVar x);
SymbolVar exp(SymbolVar x);
SymbolVar log(SymbolVar x);
SymbolVar relu(SymbolVar x);
SymbolVar sigmoid(SymbolVar x);
SymbolVar sqrt(SymbolVar x);
SymbolVar tanh(SymbolVar x);
SymbolVar max(SymbolVar a, SymbolVar b);
SymbolVar min(SymbolVar a, SymbolVar b);
SymbolVar pow(SymbolVar base, SymbolVar exponent);
SymbolVar where(SymbolVar condition, SymbolVar if_true, SymbolVar if_false);
SymbolVar clip(SymbolVar x, Scalar least, Scalar most);

}  // namespace inlay::opr
