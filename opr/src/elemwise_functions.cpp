#include "inlay/opr/elemwise_functions.h"

#include "inlay/opr/elemwise.h"
#include "promotion.h"

namespace inlay::opr {
namespace {

using Mode = Elemwise::Mode;

SymbolVar as_float(SymbolVar x) { return x.dtype().is_integer() ? TypeCvt::make(x, dtype::Float32()) : x; }

SymbolVar compare(SymbolVar a, SymbolVar b, Mode mode, const OperatorNodeConfig& config) {
  const DType type = common_dtype(a.dtype(), b.dtype());
  if (type == dtype::Bool()) return Elemwise::make({a, b}, mode, config);
  return TypeCvt::make(Elemwise::make({a, b}, mode, config.comp_node()), type, config);
}

}  // namespace

SymbolVar negate(SymbolVar x, const OperatorNodeConfig& config) {
  return Elemwise::make({x}, Mode::NEGATE, config);
}

SymbolVar add(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return Elemwise::make({a, b}, Mode::ADD, config);
}

SymbolVar sub(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return Elemwise::make({a, b}, Mode::SUB, config);
}

SymbolVar mul(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return Elemwise::make({a, b}, Mode::MUL, config);
}

SymbolVar floor_div(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return Elemwise::make({a, b}, Mode::FLOOR_DIV, config);
}

SymbolVar mod(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return Elemwise::make({a, b}, Mode::FMOD, config);
}

SymbolVar switch_gt0(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  const SymbolVar is_positive = Elemwise::make({a.make_scalar_dt(0), a}, Mode::LT, config.comp_node());
  // A zero of the dtype of `a` gives the result the operands' common dtype.
  return Elemwise::make({is_positive, b, a.make_scalar_dt(0)}, Mode::WHERE, config);
}

SymbolVar sin(SymbolVar x, const OperatorNodeConfig& config) {
  return Elemwise::make({as_float(x)}, Mode::SIN, config);
}

SymbolVar cos(SymbolVar x, const OperatorNodeConfig& config) {
  return Elemwise::make({as_float(x)}, Mode::COS, config);
}

SymbolVar hswish(SymbolVar x, const OperatorNodeConfig& config) {
  return Elemwise::make({as_float(x)}, Mode::H_SWISH, config);
}

SymbolVar div(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return Elemwise::make({b.dtype().is_float() ? a : as_float(a), b}, Mode::TRUE_DIV, config);
}

SymbolVar powf(SymbolVar base, float exponent, const OperatorNodeConfig& config) {
  return Elemwise::make({base, operand_beside(base, exponent)}, Mode::POW, config);
}

SymbolVar less_than(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return compare(a, b, Mode::LT, config);
}

SymbolVar less_equal(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return compare(a, b, Mode::LEQ, config);
}

SymbolVar eq(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return compare(a, b, Mode::EQ, config);
}

SymbolVar not_(SymbolVar x, const OperatorNodeConfig& config) {
  return Elemwise::make({x}, Mode::NOT, config);
}

SymbolVar and_(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return Elemwise::make({a, b}, Mode::AND, config);
}

SymbolVar or_(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return Elemwise::make({a, b}, Mode::OR, config);
}

SymbolVar xor_(SymbolVar a, SymbolVar b, const OperatorNodeConfig& config) {
  return Elemwise::make({a, b}, Mode::XOR, config);
}

SymbolVar comparand_beside(SymbolVar var, Scalar number) {
  const DType type = var.dtype();
  const bool fits_int32 = type == dtype::Int32() || (!type.is_float() && type.size() < sizeof(int32_t));
  return fits_int32 ? var.make_scalar(number).reshape(TensorShape()) : operand_beside(var, number);
}

}  // namespace inlay::opr
