#include "bindings.h"

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"

namespace inlay::exec {

TensorStorage first_bytes(const TensorND& tensor, const TensorLayout& layout) {
  return {{tensor.storage().data, tensor.raw_ptr()}, layout.span().dist_byte()};
}

Bindings::Bindings(const Signature& signature)
    : signature_(signature),
      bound_inputs_(signature.inputs.size()),
      packed_inputs_(signature.inputs.size()),
      outputs_(signature.outputs.size()) {
  for (const Signature::Input& input : signature.inputs) inputs_.push_back(input.tensor.get());
}

void Bindings::bind_output(size_t index, const HostTensorND& buffer) {
  const auto& [name, dtype] = signature_.outputs[index];
  if (buffer.dtype() != dtype)
    fail("the buffer for output '{}' must be {}, not {}", name, dtype.name(), buffer.dtype().name());
  if (!buffer.layout().is_contiguous()) fail("the buffer for output '{}' must be contiguous", name);
  outputs_[index] = buffer;
}

TensorStorage Bindings::input_storage(size_t index, CompNode comp_node) {
  const TensorND& tensor = *inputs_[index];
  if (tensor.in_host_memory() ? !comp_node.is_host() : tensor.comp_node() != comp_node) {
    fail("the tensor of '{}' is not in the memory of {}", signature_.inputs[index].name,
         comp_node.to_string());
  }
  // Writes that are queued on the var's own comp node come before the run anyway.
  if (tensor.comp_node() != comp_node || !tensor.layout().is_contiguous()) tensor.comp_node().sync();
  if (tensor.layout().is_contiguous()) return first_bytes(tensor, tensor.layout());

  DeviceTensorND& packed = packed_inputs_[index];
  // A copy that an operator may have kept is never written a second time.
  if (signature_.may_retain_inputs) packed = {};
  copy_elements(packed.comp_node(comp_node).dtype(tensor.dtype()).resize(tensor.shape()), tensor);
  return first_bytes(packed, packed.layout());
}

TensorStorage Bindings::output_storage(size_t index, const TensorLayout& layout) const {
  const std::string& name = signature_.outputs[index].name;
  if (!outputs_[index]) fail("output '{}' has no buffer; give it one with bind_output", name);
  if (outputs_[index]->shape().total_nr_elems() < layout.total_nr_elems()) {
    fail("output '{}' has the shape {}, but its buffer only {}", name, layout.to_string(),
         outputs_[index]->shape().to_string());
  }
  return first_bytes(*outputs_[index], layout);
}

}  // namespace inlay::exec
