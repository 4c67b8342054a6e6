#pragma once

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

/// `Operator::input_use` where `data_inputs` tensors come first, and operands that describe the work follow.
constexpr InputUse use_after_data(size_t input, size_t data_inputs) {
  return input < data_inputs ? InputUse::kDeviceValue : InputUse::kHostValue;
}

/// An operator whose output may have the address and layout of its first input.
class OverwritingOp : public BuiltinOperator {
 public:
  Forwarding forwarding(std::span<const VarType>, std::span<const VarType>) const final {
    return {.overwrites = {{.output = 0, .input = 0}}};
  }
};

}  // namespace inlay::opr
