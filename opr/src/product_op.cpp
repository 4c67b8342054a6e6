#include "inlay/opr/product_op.h"

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "splitting.h"

namespace inlay::opr {
namespace {

void require_broadcasts_to(InferContext& context, const VarType& operand, const Dims& shape) {
  if (operand.rank() > shape.size()) fail("the operand {} has too many axes", operand.to_string());
  const Dims joint = context.broadcast(shape, operand.shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    context.require_equal(joint[axis], shape[axis], "the extents with and without a fused operand");
}

void check_prologue(InferContext& context, const ProductOp::Prologue& prologue) {
  const VarType& data = context.input(0);
  if (data.dtype != dtype::Float32() || !prologue.formula.is_all_float32())
    fail("a prologue must be float32 throughout");
  if (prologue.data_input > prologue.operand_count) fail("its prologue has no input {}", prologue.data_input);
  prologue.formula.check_inputs(std::vector<DType>(prologue.operand_count + 1));
  Dims by_channel(data.rank(), 1);
  by_channel[1] = data.shape[1];
  for (const VarType& operand : context.inputs().last(prologue.operand_count))
    require_broadcasts_to(context, operand, by_channel);
}

}  // namespace

OperatorPtr ProductOp::with_epilogue(Formula epilogue) const {
  const std::shared_ptr<ProductOp> fused = clone();
  fused->epilogue_ = std::move(epilogue);
  return fused;
}

OperatorPtr ProductOp::with_prologue(Prologue prologue) const {
  const std::shared_ptr<ProductOp> fused = clone();
  fused->prologue_ = std::move(prologue);
  return fused;
}

VarTypes ProductOp::infer(InferContext& context) const {
  const size_t prologue_operands = prologue_ ? prologue_->operand_count : 0;
  const size_t least = own_input_count() + prologue_operands;
  expect_input_count(context, least, least + (epilogue_ ? Formula::kMaxInputs - 1 : 0));
  const size_t epilogue_operands = context.inputs().size() - least;
  const DType dtype = context.input(0).dtype;
  for (const VarType& input : context.inputs()) expect_same_dtype(context.input(0), input);
  if (dtype == dtype::Bool()) fail("it takes numbers, not bool");
  if (epilogue_ && (dtype != dtype::Float32() || !epilogue_->is_all_float32())) {
    fail("an epilogue must be float32 throughout");
  }
  if (epilogue_) epilogue_->check_inputs(std::vector<DType>(epilogue_operands + 1));
  const Dims shape = infer_shape(context);
  if (prologue_) check_prologue(context, *prologue_);
  for (const VarType& operand : context.inputs().subspan(own_input_count(), epilogue_operands)) {
    require_broadcasts_to(context, operand, shape);
  }
  return {{dtype, shape}};
}

std::vector<Split> ProductOp::splits(std::span<const VarType> inputs,
                                     std::span<const VarType> outputs) const {
  const Dims& output = outputs[0].shape;
  const size_t epilogue_end = inputs.size() - (prologue_ ? prologue_->operand_count : 0);
  std::vector<Split> splits;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    std::optional<Split> split = own_split(inputs, output, axis);
    if (split && add_broadcast_windows(*split, inputs, own_input_count(), epilogue_end, output, axis))
      splits.push_back(std::move(*split));
  }
  // An epilogue needs the finished sum.
  if (epilogue_ || outputs[0].dtype != dtype::Float32()) return splits;
  if (std::optional<Split> split = sum_split(inputs)) splits.push_back(std::move(*split));
  return splits;
}

}  // namespace inlay::opr
