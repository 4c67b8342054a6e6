#pragma once

#include <random>

#include "inlay/core/tensor.h"

namespace inlay::cli {

/// Floats are uniform in [-1, 1). Integers are 1, and bools true.
HostTensorND made_up_tensor(const TensorShape& shape, DType dtype, std::mt19937& random);

// These two repeat their elements by strides of 0, and so take next to no memory.

/// Each row along the last axis has the same made-up values.
HostTensorND repeated_made_up_row(const TensorShape& shape, DType dtype);
HostTensorND repeated_zero(const TensorShape& shape, DType dtype);

}  // namespace inlay::cli
