#include "inlay/opr/reduce_functions.h"

#include "inlay/opr/reduce.h"

namespace inlay::opr {

SymbolVar reduce_sum(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::SUM, target_shape, config);
}

SymbolVar reduce_sum_sqr(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::SUM_SQR, target_shape, config);
}

SymbolVar reduce_prod(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::PRODUCT, target_shape, config);
}

SymbolVar reduce_min(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::MIN, target_shape, config);
}

SymbolVar reduce_max(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::MAX, target_shape, config);
}

SymbolVar reduce_ax_sum(SymbolVar x, int axis, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::SUM, axis, config);
}

SymbolVar reduce_ax_sum_sqr(SymbolVar x, int axis, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::SUM_SQR, axis, config);
}

SymbolVar reduce_ax_prod(SymbolVar x, int axis, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::PRODUCT, axis, config);
}

SymbolVar reduce_ax_min(SymbolVar x, int axis, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::MIN, axis, config);
}

SymbolVar reduce_ax_max(SymbolVar x, int axis, const OperatorNodeConfig& config) {
  return Reduce::make(x, Reduce::Mode::MAX, axis, config);
}

}  // namespace inlay::opr
