#pragma once

#include <span>

#include "inlay/core/constant.h"
#include "inlay/onnx/tensor_files.h"

namespace inlay::onnx {

struct NamedConstant {
  std::string name;
  ConstantPtr value;
};

/// A `TensorProto` whose data, if it is large, stays in the file.
NamedConstant open_tensor_proto(const std::filesystem::path& path);
/// A copy that the caller may write, and that outlasts the file.
HostTensorND own_copy(const ConstantPtr& constant);

/// An input or output for which a data set may have a file.
struct DataSetPort {
  /// Empty if only the number is known.
  std::string name;
  /// Its place in the model's list.
  size_t number = 0;
  bool needs_file = false;
};

/// For each port, the tensor of the folder's `KIND_K.pb` that has its name, or else its number; null without
/// one. `kind` is "input" or "output". Large tensors stay in their files.
std::vector<ConstantPtr> open_data_set(const std::filesystem::path& folder, const std::string& kind,
                                       std::span<const DataSetPort> ports);

}  // namespace inlay::onnx
