#pragma once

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

/// A `DataSet` whose expected outputs take no memory. Those without a file are null.
struct StoredDataSet {
  std::vector<HostTensorND> inputs;
  std::vector<ConstantPtr> expected_outputs;
};

StoredDataSet open_data_set(const std::filesystem::path& folder, const Model& model);

}  // namespace inlay::onnx
