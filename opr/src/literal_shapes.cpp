// Reshaping and broadcasting to a shape that is written out rather than held in a var.

#include "inlay/core/dim_analysis.h"
#include "inlay/opr/io.h"
#include "inlay/opr/views.h"

namespace inlay::opr {

SymbolVar Reshape::make(SymbolVar input, const TensorShape& shape, const Param& param,
                        const OperatorNodeConfig& config) {
  return make(input, integers(input.graph(), to_dims(shape)), param, config);
}

SymbolVar Reshape::make(SymbolVar input, std::initializer_list<Dim> shape, const Param& param,
                        const OperatorNodeConfig& config) {
  return make(input, integers(input.graph(), shape), param, config);
}

SymbolVar Broadcast::make(SymbolVar input, const TensorShape& shape, const OperatorNodeConfig& config) {
  return make(input, integers(input.graph(), to_dims(shape)), config);
}

SymbolVar Broadcast::make(SymbolVar input, std::initializer_list<Dim> shape,
                          const OperatorNodeConfig& config) {
  return make(input, integers(input.graph(), shape), config);
}

}  // namespace inlay::opr
