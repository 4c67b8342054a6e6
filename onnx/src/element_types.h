#pragma once

// ONNX's numbers for element types.

#include <cstdint>
#include <optional>
#include <string>

#include "inlay/core/dtype.h"

namespace inlay::onnx {

/// Absent for a type that inlay lacks. Throws for a number that can be no type's.
std::optional<DType> dtype_from_code(int64_t code);

/// As in "the type bfloat16", for a code without a dtype.
std::string describe_lacking_type(int64_t code);

}  // namespace inlay::onnx
