#pragma once

// Tensors in files. Those that are read are contiguous, in host memory and without a comp node. A damaged
// file throws `InvalidArgument`, and an element type that inlay lacks `Unsupported`; both name the file.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "inlay/core/tensor.h"
#include "inlay/onnx/import.h"

namespace inlay::onnx {

struct NamedTensor {
  /// Empty if the file gives none.
  std::string name;
  HostTensorND value;
};

/// Reads a serialised `TensorProto`.
NamedTensor read_tensor_proto(const std::filesystem::path& path);

/// Reads a NumPy file of any format version, axis order and byte order.
HostTensorND read_npy(const std::filesystem::path& path);
/// Writes a NumPy file, whole or not at all. The tensor may be strided.
/// NumPy has no bfloat16, so such a tensor is written as float32.
void write_npy(const std::filesystem::path& path, const HostTensorND& tensor);

/// One run's data, in the order of the model's inputs and outputs.
struct DataSet {
  std::vector<HostTensorND> inputs;
  /// One entry for each output of the model, absent where the folder has no file for it.
  std::vector<std::optional<HostTensorND>> expected_outputs;
};

/// Reads a folder's `input_K.pb` and `output_K.pb`. A tensor belongs to the input or output of its name,
/// or to the Kth if the model has none of that name. An input without a file is an error.
DataSet read_data_set(const std::filesystem::path& folder, const Model& model);

}  // namespace inlay::onnx
