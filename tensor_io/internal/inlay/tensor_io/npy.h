#pragma once

#include <filesystem>

#include "inlay/core/tensor.h"

/// What the public functions of the same names in inlay/onnx/tensor_files.h do.
namespace inlay::tensor_io {

HostTensorND read_npy(const std::filesystem::path& path);
void write_npy(const std::filesystem::path& path, const HostTensorND& tensor);

}  // namespace inlay::tensor_io
