#include "product_kernel.h"

#include <fmt/core.h>

namespace inlay::cpu {

ProductKernel::ProductKernel(const opr::ProductOp& op, const KernelRequest& request)
    : dtype_(request.outputs[0].dtype),
      has_bias_(op.own_input_count() > Epilogue::kFirstOperand),
      formula_(op.epilogue()),
      prologue_(op.prologue()),
      operands_(
          request.inputs.begin() + Epilogue::kFirstOperand,
          request.inputs.end() - static_cast<ptrdiff_t>(op.prologue() ? op.prologue()->operand_count : 0)),
      constant_(is_float32() ? request.inputs[1].constant : nullptr),
      setup_{.threads = request.threads} {}

void ProductKernel::prepare(WeightCache& cache) {
  if (is_float32()) setup_.epilogue = Epilogue(formula_, has_bias_, operands_);

  if (!constant_) return;
  const std::string key =
      fmt::format("{} of #{} for {} lanes", packing_key(), constant_->id(), setup_.kernels.lanes);
  packed_ = cache.get<std::vector<PackedWeights>>(
      key, [&] { return std::make_shared<const std::vector<PackedWeights>>(pack(constant_->load())); });
}

const TensorLayout& ProductKernel::weight_layout(const KernelContext& context) const {
  return constant_ ? constant_->layout() : context.input(1).layout();
}

SlottedTensors ProductKernel::results(const KernelContext& context) const {
  SlottedTensors tensors(context.output(0));
  for (size_t i = Epilogue::kFirstOperand; i < Epilogue::kFirstOperand + operands_.size(); ++i) {
    const bool is_bias = has_bias_ && i == Epilogue::kFirstOperand;
    tensors.put(i, context.input(i), is_bias ? tensors.axes.size() - 2 : 0);
  }
  return tensors;
}

void ProductKernel::attach_weights(Product& product, const KernelContext& context, size_t part) const {
  if (packed_) {
    product.packed = &(*packed_)[part];
  } else {
    product.weight_tensor = context.input(1).raw_ptr();
  }
}

void ProductKernel::multiply(Product& product, const KernelContext& context) const {
  std::optional<Prologue::Bound> prologue;
  product.prologue =
      prologue_ ? &prologue.emplace(*prologue_, context.inputs, product.windows.channel_stride) : nullptr;
  if (is_float32()) return multiply_floats(product, setup_);
  multiply_generic(product, dtype_, has_bias_, setup_.threads);
}

}  // namespace inlay::cpu
