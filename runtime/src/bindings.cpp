#include "bindings.h"

#include <algorithm>

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"

namespace inlay {
namespace {

std::string name_of(SymbolVar var) { return var.node() ? var.node()->name() : "(empty)"; }

}  // namespace

TensorStorage first_bytes(const TensorND& tensor, const TensorLayout& layout) {
  return {{tensor.storage().data, tensor.raw_ptr()}, layout.span().dist_byte()};
}

Bindings::Bindings(const Compilation& compilation)
    : compilation_(compilation),
      bound_inputs_(compilation.program().inputs.size()),
      packed_inputs_(bound_inputs_.size()),
      outputs_(compilation.caller_outputs().size()) {
  for (const ProgramInput& input : compilation.program().inputs)
    inputs_.push_back(input.source->param().tensor.get());
  may_be_retained_ = std::ranges::any_of(
      compilation.program().nodes, [](const Node& node) { return node.op->traits().retains_arguments; });
}

void Bindings::bind_input(SymbolVar input, const HostTensorND& tensor) {
  const auto* source =
      &input.graph() == &compilation_.graph() ? as<InputSource>(input.node()->owner_opr()->op()) : nullptr;
  if (!source || source->param().on_device) fail("'{}' is not a host input of this graph", name_of(input));
  const std::vector<ProgramInput>& known = compilation_.program().inputs;
  const auto entry = std::ranges::find(known, input.node(), &ProgramInput::var);
  if (entry == known.end()) return;
  const auto index = static_cast<size_t>(entry - known.begin());
  inputs_[index] = &(bound_inputs_[index] = tensor);
}

size_t Bindings::output_index(SymbolVar output) const {
  const VarNodeArray& known = compilation_.caller_outputs();
  const auto entry = std::ranges::find(known, output.node());
  if (entry == known.end()) fail("'{}' was not compiled as one of CallerBuffers::outputs", name_of(output));
  return static_cast<size_t>(entry - known.begin());
}

void Bindings::bind_output(SymbolVar output, const HostTensorND& buffer) {
  const size_t index = output_index(output);
  if (buffer.dtype() != output.dtype()) {
    fail("the buffer for output '{}' must be {}, not {}", name_of(output), output.dtype().name(),
         buffer.dtype().name());
  }
  if (!buffer.layout().is_contiguous())
    fail("the buffer for output '{}' must be contiguous", name_of(output));
  outputs_[index] = buffer;
}

TensorStorage Bindings::input_storage(size_t index, CompNode comp_node) {
  const TensorND& tensor = *inputs_[index];
  if (tensor.in_host_memory() ? !comp_node.is_host() : tensor.comp_node() != comp_node) {
    fail("the tensor of '{}' is not in the memory of {}", compilation_.program().inputs[index].name,
         comp_node.to_string());
  }
  // Writes that are queued on the var's own comp node come before the run anyway.
  if (tensor.comp_node() != comp_node || !tensor.layout().is_contiguous()) tensor.comp_node().sync();
  if (tensor.layout().is_contiguous()) return first_bytes(tensor, tensor.layout());

  DeviceTensorND& packed = packed_inputs_[index];
  if (may_be_retained_) packed = {};
  copy_elements(packed.comp_node(comp_node).dtype(tensor.dtype()).resize(tensor.shape()), tensor);
  return first_bytes(packed, packed.layout());
}

TensorStorage Bindings::output_storage(size_t index, const TensorLayout& layout) const {
  const std::string& name = compilation_.caller_outputs()[index]->name();
  if (!outputs_[index]) fail("output '{}' has no buffer; give it one with bind_output", name);
  if (outputs_[index]->shape().total_nr_elems() < layout.total_nr_elems()) {
    fail("output '{}' has the shape {}, but its buffer only {}", name, layout.to_string(),
         outputs_[index]->shape().to_string());
  }
  return first_bytes(*outputs_[index], layout);
}

}  // namespace inlay
