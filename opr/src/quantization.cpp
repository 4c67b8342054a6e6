#include "inlay/opr/quantization.h"

#include "inlay/core/fail.h"
#include "inlay/core/inference.h"
#include "inlay/opr/make.h"
#include "inlay/opr/matmul_op.h"
#include "inlay/opr/reduce_op.h"

namespace inlay::opr {
namespace {

SymbolVar as_float32(SymbolVar x) { return TypeCvt::make(x, dtype::Float32()); }

}  // namespace

Formula Formula::of_quantize(DType dtype) {
  Formula formula;
  for (size_t i = 0; i < 3; ++i) formula.input(i, dtype::Float32());
  formula.quantize(0, 1, 2, dtype);
  return formula;
}

Formula Formula::of_dequantize(DType dtype) {
  Formula formula;
  for (size_t i = 0; i < 3; ++i) formula.input(i, i == 0 ? dtype : dtype::Float32());
  formula.dequantize(0, 1, 2);
  return formula;
}

SymbolVar quantize(SymbolVar x, SymbolVar scale, SymbolVar zero, DType dtype,
                   const OperatorNodeConfig& config) {
  return make_var<ElementwiseOp>({as_float32(x), as_float32(scale), as_float32(zero)}, config,
                                 Formula::of_quantize(dtype));
}

SymbolVar dequantize(SymbolVar x, SymbolVar scale, SymbolVar zero, const OperatorNodeConfig& config) {
  return make_var<ElementwiseOp>({x, as_float32(scale), as_float32(zero)}, config,
                                 Formula::of_dequantize(x.dtype()));
}

VarTypes ExtremesOp::infer(InferContext& context) const {
  expect_input_count(context, 1, 1);
  if (context.input(0).dtype != dtype::Float32()) fail("it takes float32");
  return {{dtype::Float32(), {2}}};
}

std::vector<Split> ExtremesOp::splits(std::span<const VarType> inputs, std::span<const VarType>) const {
  std::vector<Split> splits;
  for (size_t axis = 0; axis < inputs[0].rank(); ++axis)
    splits.push_back({Split::Combine::kMax, {InputWindow{axis}}});
  return splits;
}

SymbolVar extremes(SymbolVar x, const OperatorNodeConfig& config) {
  return make_var<ExtremesOp>({x}, config);
}

SymbolVar integer_matmul(SymbolVar a, SymbolVar b, const ZeroPoints& zeros,
                         const OperatorNodeConfig& config) {
  return make_var<MatMulOp>({a, b, zeros.data, zeros.weights}, config, ProductOp::Sums::kInt32);
}

SymbolVar float32_matmul(SymbolVar a, SymbolVar b, bool may_quantize_data, const OperatorNodeConfig& config) {
  const bool is_plain = a.dtype() == dtype::Float32() && b.dtype() == dtype::Float32();
  return make_var<MatMulOp>(
      {a, b}, config, is_plain ? ProductOp::Sums::kAsFactors : ProductOp::Sums::kFloat32, may_quantize_data);
}

}  // namespace inlay::opr
