#include "inlay/opr/product_op.h"

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "splitting.h"

namespace inlay::opr {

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
  // For the requirements alone: these operands never enlarge the result.
  for (const VarType& operand : context.inputs().subspan(own_input_count(), epilogue_operands)) {
    context.broadcast(shape, operand.shape);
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
  return splits;
}

}  // namespace inlay::opr
