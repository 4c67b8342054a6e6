#pragma once

#include <random>

#include "inlay/core/tensor.h"

namespace inlay::cli {

/// Floats are uniform in [-1, 1). Integers are 1, and bools true.
HostTensorND made_up_tensor(const TensorShape& shape, DType dtype, std::mt19937& random);

}  // namespace inlay::cli
