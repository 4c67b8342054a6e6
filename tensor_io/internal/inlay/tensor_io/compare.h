#pragma once

#include "inlay/core/constant.h"
#include "inlay/onnx/compare.h"

namespace inlay::tensor_io {

/// `onnx::compare` for an expected tensor that may be in a file, of which it holds a small piece at a time.
onnx::Comparison compare(const HostTensorND& actual, const ConstantPtr& expected,
                         const onnx::Tolerance& tolerance);

}  // namespace inlay::tensor_io
