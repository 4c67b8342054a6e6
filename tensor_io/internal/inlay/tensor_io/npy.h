#pragma once

#include <filesystem>
#include <optional>

#include "inlay/core/tensor.h"

/// What the public functions of the same names in inlay/onnx/tensor_files.h do.
namespace inlay::tensor_io {

/// The format has no bfloat16, so a float32 file is rounded to that if it is `wanted`. No other is converted.
HostTensorND read_npy(const std::filesystem::path& path, std::optional<DType> wanted = std::nullopt);
/// Bfloat16 is written as float32, which is exact.
void write_npy(const std::filesystem::path& path, const HostTensorND& tensor);

}  // namespace inlay::tensor_io
