#pragma once

#include <optional>
#include <vector>

#include "inlay/exec/input_shapes.h"

namespace inlay::exec {

/// As many bytes from the tensor's first element on as `layout`, which is contiguous, takes.
TensorStorage first_bytes(const TensorND& tensor, const TensorLayout& layout);

/// The caller's tensors for one executor's inputs and outputs.
class Bindings {
 public:
  explicit Bindings(const Signature& signature);

  void bind_input(size_t index, const HostTensorND& tensor) {
    inputs_[index] = &(bound_inputs_[index] = tensor);
  }
  /// Has the runs read `tensor` as it then is.
  void follow_input(size_t index, const TensorND& tensor) { inputs_[index] = &tensor; }
  void bind_output(size_t index, const HostTensorND& buffer);

  /// The inputs as they are now.
  InputTensors inputs() const { return inputs_; }
  /// The memory that a run on `comp_node` reads an input from: the caller's, or a contiguous copy of it.
  TensorStorage input_storage(size_t index, CompNode comp_node);
  /// The start of an output's buffer, which is checked to have room for `layout`.
  TensorStorage output_storage(size_t index, const TensorLayout& layout) const;

 private:
  const Signature& signature_;
  std::vector<const TensorND*> inputs_;
  std::vector<HostTensorND> bound_inputs_;
  std::vector<DeviceTensorND> packed_inputs_;
  std::vector<std::optional<HostTensorND>> outputs_;
};

}  // namespace inlay::exec
