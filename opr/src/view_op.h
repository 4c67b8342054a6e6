#pragma once

#include "inlay/opr/operator_bases.h"

namespace inlay::opr {

/// A view of its first input, which the other inputs describe.
class ViewOp : public BuiltinOperator {
 public:
  InputUse input_use(size_t input) const final { return use_after_data(input, 1); }
  Forwarding forwarding(std::span<const VarType> inputs, std::span<const VarType> outputs) const final {
    return {.view = view(inputs, outputs[0])};
  }

 protected:
  virtual View view(std::span<const VarType> /*inputs*/, const VarType& /*output*/) const {
    return ReshapeView();
  }
};

/// The value of an integer operand with one element.
Dim scalar_operand(const VarType& operand, std::string_view what);

}  // namespace inlay::opr
