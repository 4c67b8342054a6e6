#pragma once

#include <memory>
#include <utility>

#include "inlay/opr/symbol_var.h"

namespace inlay::opr {

/// Inserts an `Op` made of `arguments`, and returns its first output.
template <class Op, class... Arguments>
SymbolVar make_var(const SymbolVarArray& inputs, const OperatorNodeConfig& config, Arguments&&... arguments) {
  return inlay::apply(std::make_shared<const Op>(std::forward<Arguments>(arguments)...), inputs, config)
      .front();
}

}  // namespace inlay::opr
