#include "inlay/opr/product_op.h"

#include "inlay/core/elements.h"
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

std::vector<DType> dtypes_of(std::span<const VarType> types) {
  std::vector<DType> dtypes;
  for (const VarType& type : types) dtypes.push_back(type.dtype);
  return dtypes;
}

void check_prologue(InferContext& context, const ProductOp::Prologue& prologue) {
  const VarType& data = context.input(0);
  if (!prologue.formula.is_float_maths() || prologue.formula.dtype() != data.dtype)
    fail("a prologue must be float maths that keeps the data's dtype");
  if (prologue.data_input > prologue.operand_count) fail("its prologue has no input {}", prologue.data_input);
  std::vector<DType> dtypes = dtypes_of(context.inputs().last(prologue.operand_count));
  dtypes.insert(dtypes.begin() + static_cast<ptrdiff_t>(prologue.data_input), data.dtype);
  prologue.formula.check_inputs(dtypes);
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

size_t ProductOp::most_epilogue_inputs(DType result) const {
  // Zero points take the places of two of them.
  if (is_integer()) return Formula::kMaxInputs - 2;
  return is_computed_in_float32(result) ? Formula::kMaxInputs : 0;
}

DType ProductOp::infer_sums(const InferContext& context) const {
  for (size_t i = 0; i < own_input_count(); ++i) {
    const DType dtype = context.input(i).dtype;
    if (sums_ == Sums::kAsFactors) expect_same_dtype(context.input(0), context.input(i));
    const bool suits = sums_ == Sums::kAsFactors ? dtype != dtype::Bool()
                       : sums_ == Sums::kFloat32 ? is_computed_in_float32(dtype)
                       : i < 2                   ? is_8_bit_integer(dtype)
                                                 : dtype == dtype::Int32();
    if (!suits && dtype == dtype::Bool()) fail("it takes numbers, not bool");
    if (!suits) fail("its input {} cannot be {}", i, dtype.name());
  }
  return is_integer()              ? DTypeEnum::Int32
         : sums_ == Sums::kFloat32 ? DTypeEnum::Float32
                                   : context.input(0).dtype.enumv();
}

VarTypes ProductOp::infer(InferContext& context) const {
  const size_t prologue_operands = prologue_ ? prologue_->operand_count : 0;
  const size_t least = own_input_count() + prologue_operands;
  expect_input_count(context, least, least + (epilogue_ ? Formula::kMaxInputs - 1 : 0));
  const size_t epilogue_operands = context.inputs().size() - least;
  const DType sums = infer_sums(context);
  if (epilogue_) {
    if (epilogue_operands >= most_epilogue_inputs(sums))
      fail("{} sums take no epilogue with {} operands", sums.name(), epilogue_operands);
    std::vector<DType> dtypes = dtypes_of(context.inputs().subspan(own_input_count(), epilogue_operands));
    dtypes.insert(dtypes.begin(), sums);
    epilogue_->check_inputs(dtypes);
  }
  const Dims shape = infer_shape(context);
  if (prologue_) check_prologue(context, *prologue_);
  for (size_t i = factor_and_bias_count(); i < own_input_count() + epilogue_operands; ++i)
    require_broadcasts_to(context, context.input(i), shape);
  return {{epilogue_ ? epilogue_->dtype() : sums, shape}};
}

std::vector<Split> ProductOp::splits(std::span<const VarType> inputs,
                                     std::span<const VarType> outputs) const {
  const Dims& output = outputs[0].shape;
  const size_t epilogue_end = inputs.size() - (prologue_ ? prologue_->operand_count : 0);
  std::vector<Split> splits;
  for (size_t axis = 0; axis < output.size(); ++axis) {
    std::optional<Split> split = own_split(inputs, output, axis);
    if (split && add_broadcast_windows(*split, inputs, factor_and_bias_count(), epilogue_end, output, axis))
      splits.push_back(std::move(*split));
  }
  // An epilogue needs the finished sum.
  if (epilogue_ || outputs[0].dtype != dtype::Float32()) return splits;
  if (std::optional<Split> split = sum_split(inputs)) splits.push_back(std::move(*split));
  return splits;
}

}  // namespace inlay::opr
