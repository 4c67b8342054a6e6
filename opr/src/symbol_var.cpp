#include "inlay/opr/symbol_var.h"

#include <utility>

#include "inlay/core/builtin_operator.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/io.h"
#include "inlay/opr/storage.h"
#include "inlay/opr/views.h"

namespace inlay {
namespace {

using Mode = opr::Elemwise::Mode;

SymbolVar constant_beside(SymbolVar var, HostTensorND value) {
  auto source = std::make_shared<const ConstantSource>(std::make_shared<const Constant>(std::move(value)),
                                                       var.node()->comp_node());
  return var.graph().insert_opr(std::move(source), {})->output(0);
}

HostTensorND one_element_vector(Scalar value) {
  DType type = dtype::Float32();
  if (value.is_integer()) {
    type = dtype::Int64();
    if (std::in_range<int32_t>(*value.to_tensor(type).ptr<int64_t>())) type = dtype::Int32();
  }
  return value.to_tensor(type, {1});
}

// Placement puts an operator and its data on one comp node, so another stream's data needs a copy.
// What is known before the run needs none: each comp node that reads it has its own.
bool needs_stream_copy(const Operator& op, size_t index, const VarNode& input, CompNode target) {
  if (op.traits().crosses_comp_nodes || op.input_use(index) != InputUse::kDeviceValue) return false;
  const CompNode source = input.comp_node();
  if (!source.valid() || source == target || source.change_stream(0) != target.change_stream(0)) return false;
  return !input.type().has_known_value() || input.owner_opr()->config().comp_node().valid();
}

}  // namespace

HostTensorND Scalar::to_tensor(DType dtype, const TensorShape& shape) const {
  return is_integer_ ? make_integer_tensor({&integer_, 1}, shape, dtype)
                     : make_real_tensor({&real_, 1}, shape, dtype);
}

VarNode* SymbolVar::checked() const {
  if (!node_) fail("an empty SymbolVar was used");
  return node_;
}

SymbolVar SymbolVar::reshape(std::initializer_list<Dim> shape) const {
  return opr::Reshape::make(*this, shape);
}

SymbolVar SymbolVar::reshape(const TensorShape& shape) const { return opr::Reshape::make(*this, shape); }

SymbolVar SymbolVar::reshape(SymbolVar shape) const { return opr::Reshape::make(*this, shape); }

SymbolVar SymbolVar::broadcast(const TensorShape& shape) const { return opr::Broadcast::make(*this, shape); }

SymbolVar SymbolVar::broadcast_to_var(SymbolVar shape) const { return opr::Broadcast::make(*this, shape); }

SymbolVar SymbolVar::symshape() const { return opr::GetVarShape::make(*this); }

SymbolVar SymbolVar::make_scalar(Scalar value) const {
  return constant_beside(checked(), one_element_vector(value));
}

SymbolVar SymbolVar::make_scalar(Scalar value, Graph& graph, CompNode comp_node) {
  return opr::ImmutableTensor::make(graph, one_element_vector(value), comp_node);
}

SymbolVar SymbolVar::make_scalar_dt(Scalar value) const {
  return constant_beside(*this, value.to_tensor(dtype()));
}

SymbolVar operand_beside(SymbolVar var, Scalar number) {
  const bool needs_float = !number.is_integer() && !var.dtype().is_float();
  return constant_beside(var, number.to_tensor(needs_float ? dtype::Float32() : var.dtype()));
}

SymbolVar operator+(SymbolVar a, SymbolVar b) { return opr::Elemwise::make({a, b}, Mode::ADD); }
SymbolVar operator-(SymbolVar a, SymbolVar b) { return opr::Elemwise::make({a, b}, Mode::SUB); }
SymbolVar operator*(SymbolVar a, SymbolVar b) { return opr::Elemwise::make({a, b}, Mode::MUL); }
SymbolVar operator/(SymbolVar a, SymbolVar b) { return opr::Elemwise::make({a, b}, Mode::TRUE_DIV); }
SymbolVar operator-(SymbolVar a) { return opr::Elemwise::make({a}, Mode::NEGATE); }

SymbolVar set_priority(SymbolVar var, int priority) {
  if (!var.node()) fail("set_priority was given an empty var");
  var.node()->owner_opr()->priority(priority);
  return var;
}

SymbolVarArray apply(OperatorPtr op, const SymbolVarArray& inputs, const OperatorNodeConfig& config) {
  if (inputs.empty()) fail("{} was given no inputs", op ? op->name() : "apply");
  VarNodeArray nodes;
  const CompNode target = config.comp_node();
  for (const SymbolVar input : inputs) {
    const bool is_copied =
        op && input.node() && target.valid() && needs_stream_copy(*op, nodes.size(), *input.node(), target);
    nodes.push_back(is_copied ? opr::Copy::make(input, target).node() : input.node());
  }
  const VarNodeArray& outputs =
      inputs[0].graph().insert_opr(std::move(op), std::move(nodes), config)->output();
  return {outputs.begin(), outputs.end()};
}

}  // namespace inlay
