#include "products/product_kernel.h"

#include "inlay/core/dim_analysis.h"
#include "inlay/opr/matmul_op.h"

namespace inlay::cpu {

ProductKernel::ProductKernel(const opr::ProductOp& op, const KernelRequest& request)
    : data_dtype_(request.inputs[0].dtype),
      weight_dtype_(request.inputs[1].dtype),
      result_dtype_(request.outputs[0].dtype),
      is_integer_(op.is_integer()),
      has_bias_(op.has_bias()),
      formula_(op.epilogue()),
      prologue_(op.prologue()),
      operands_(
          request.inputs.begin() + Epilogue::kFirstOperand,
          request.inputs.end() - static_cast<ptrdiff_t>(op.prologue() ? op.prologue()->operand_count : 0)),
      setup_{.threads = request.threads} {
  const auto* const matmul = dynamic_cast<const opr::MatMulOp*>(&op);
  setup_.may_quantize_data = matmul && matmul->may_quantize_data();
  const Packing* const packing = request.packings.empty() ? nullptr : request.packings[1];
  if (!packing) return;
  unpacked_layout_.emplace(evaluate_shape(request.inputs[1].shape), weight_dtype_);
  packing_ = *packing;
  int64_t words = 0;
  for (const std::vector<int64_t>& members : packing->tap_classes()) {
    earlier_words_.push_back(words);
    words += packing->column_words(std::ssize(members) * packing->channels);
  }
}

void ProductKernel::prepare(WeightCache&) {
  if (sums_in_float32()) setup_.epilogue = Epilogue(formula_, has_bias_, operands_, result_dtype_);
  if (is_integer_) integer_epilogue_ = std::make_unique<IntegerEpilogue>(formula_, has_bias_, operands_);
}

const TensorLayout& ProductKernel::weight_layout(const KernelContext& context) const {
  return unpacked_layout_ ? *unpacked_layout_ : context.input(1).layout();
}

SlottedTensors ProductKernel::results(const KernelContext& context) const {
  SlottedTensors tensors(context.output(0));
  for (size_t i = Epilogue::kFirstOperand; i < Epilogue::kFirstOperand + operands_.size(); ++i) {
    const bool is_bias = has_bias_ && i == Epilogue::kFirstOperand;
    tensors.put(i, context.input(i), is_bias ? tensors.axes.size() - 2 : 0);
  }
  return tensors;
}

void ProductKernel::attach_weights(Product& product, const KernelContext& context, size_t tap_class) const {
  product.input_dtype = data_dtype_;
  product.weight_dtype = weight_dtype_;
  if (unpacked_layout_) {
    const WeightSlice slice = context.weight_slice ? *context.weight_slice : packing_.whole();
    product.packed = context.input(1).ptr<float>() +
                     earlier_words_[tap_class] * slice.matrices * packing_.padded(slice.columns);
    if (packing_.is_encoded()) product.encoding = &packing_;
  } else {
    product.weight_tensor = context.input(1).raw_ptr();
  }
}

void ProductKernel::multiply(Product& product, const KernelContext& context) const {
  if (context.weight_slice) product.narrow_to(*context.weight_slice);
  std::optional<Prologue::Bound> prologue;
  product.prologue =
      prologue_ ? &prologue.emplace(*prologue_, context.inputs, product.windows.channel_stride) : nullptr;
  if (is_integer_) return multiply_integers(product, *integer_epilogue_, setup_.threads);
  if (sums_in_float32())
    return (product.is_all_float32() ? multiply_floats : multiply_widened)(product, setup_);
  multiply_generic(product, data_dtype_, has_bias_, setup_.threads);
}

}  // namespace inlay::cpu
