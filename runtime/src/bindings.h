#pragma once

#include <optional>
#include <vector>

#include "compilation.h"

namespace inlay {

/// As many bytes from the tensor's first element on as `layout`, which is contiguous, takes.
TensorStorage first_bytes(const TensorND& tensor, const TensorLayout& layout);

/// The caller's tensors for one executable's inputs and outputs.
class Bindings {
 public:
  explicit Bindings(const Compilation& compilation);

  void bind_input(SymbolVar input, const HostTensorND& tensor);
  void bind_output(SymbolVar output, const HostTensorND& buffer);
  /// The place of an output in `Compilation::caller_outputs`.
  size_t output_index(SymbolVar output) const;

  /// The inputs as they are now.
  InputTensors inputs() const { return inputs_; }
  /// The memory that a run on `comp_node` reads an input from: the caller's, or a contiguous copy of it.
  TensorStorage input_storage(size_t index, CompNode comp_node);
  /// The start of an output's buffer, which is checked to have room for `layout`.
  TensorStorage output_storage(size_t index, const TensorLayout& layout) const;

 private:
  const Compilation& compilation_;
  std::vector<const TensorND*> inputs_;
  std::vector<HostTensorND> bound_inputs_;
  std::vector<DeviceTensorND> packed_inputs_;
  std::vector<std::optional<HostTensorND>> outputs_;
  /// If so, a packed copy is never written a second time.
  bool may_be_retained_ = false;
};

}  // namespace inlay
