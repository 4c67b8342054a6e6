#pragma once

#include "inlay/core/builtin_operator.h"

namespace inlay::opr {

/// `Operator::input_use` where `data_inputs` tensors come first, and operands that describe the work follow.
constexpr InputUse use_after_data(size_t input, size_t data_inputs) {
  return input < data_inputs ? InputUse::kDeviceValue : InputUse::kHostValue;
}

}  // namespace inlay::opr
