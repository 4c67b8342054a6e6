#pragma once

// MegEngine's short names for `Reduce::make`.

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// To the shape that the integer vector `target_shape` holds.
SymbolVar reduce_sum(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config = {});
SymbolVar reduce_sum_sqr(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config = {});
SymbolVar reduce_prod(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config = {});
SymbolVar reduce_min(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config = {});
SymbolVar reduce_max(SymbolVar x, SymbolVar target_shape, const OperatorNodeConfig& config = {});

/// Over one axis, which stays with extent 1.
SymbolVar reduce_ax_sum(SymbolVar x, int axis, const OperatorNodeConfig& config = {});
SymbolVar reduce_ax_sum_sqr(SymbolVar x, int axis, const OperatorNodeConfig& config = {});
SymbolVar reduce_ax_prod(SymbolVar x, int axis, const OperatorNodeConfig& config = {});
SymbolVar reduce_ax_min(SymbolVar x, int axis, const OperatorNodeConfig& config = {});
SymbolVar reduce_ax_max(SymbolVar x, int axis, const OperatorNodeConfig& config = {});

}  // namespace inlay::opr
