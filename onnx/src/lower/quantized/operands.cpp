#include "lower/quantized/operands.h"

#include <algorithm>

#include "inlay/core/dim_analysis.h"
#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/expect_shape_op.h"
#include "inlay/opr/io.h"
#include "inlay/opr/make.h"
#include "inlay/opr/views.h"

namespace inlay::onnx {
namespace {

bool may_be_equal(const Dim& a, const Dim& b) { return !a.is_constant() || !b.is_constant() || a == b; }

}  // namespace

void expect_shape(SymbolVar var, std::string_view what, const std::vector<Dims>& shapes) {
  const Dims& given = var.type().shape;
  std::string expected;
  for (auto shape = shapes.begin(); shape != shapes.end(); ++shape) {
    if (std::ranges::equal(given, *shape, may_be_equal)) return;
    if (std::find(shapes.begin(), shape, *shape) == shape)
      expected += (expected.empty() ? "" : " or ") + to_string(*shape);
  }
  fail("its {} has the shape {}, where {} is expected", what, to_string(given), expected);
}

SymbolVar shape_checked(NodeView& node, SymbolVar var, std::string_view what,
                        const std::vector<Dims>& shapes) {
  expect_shape(var, what, shapes);
  const Dims& expected = *std::ranges::find(shapes, var.rank(), &Dims::size);
  if (expected == var.type().shape || any_unknown(expected)) return var;
  return opr::make_var<opr::ExpectShapeOp>({var, opr::integers(var.graph(), expected)}, node.config(),
                                           fmt::format("its {}", what));
}

SymbolVar codes_input(NodeView& node, size_t index) {
  const SymbolVar codes = node.input(index);
  if (!is_8_bit_integer(codes.dtype()))
    fail("its input {} must be int8 or uint8, not {}", index, codes.dtype().name());
  return codes;
}

SymbolVar float_input(NodeView& node, size_t index, std::string_view what) {
  const SymbolVar real = node.input(index);
  if (!is_computed_in_float32(real.dtype()))
    fail("its {} must be float32, float16 or bfloat16, not {}", what, real.dtype().name());
  return real;
}

SymbolVar zero_point_input(NodeView& node, size_t index, size_t codes, std::string_view what) {
  const SymbolVar zero = node.optional_input(index);
  if (zero.node() && zero.dtype() != node.input(codes).dtype())
    fail("its {} must be {}, not {}", what, node.input(codes).dtype().name(), zero.dtype().name());
  return zero;
}

SymbolVar as_float32(SymbolVar x) { return opr::TypeCvt::make(x, dtype::Float32()); }

SymbolVar scalar(Graph& graph, Scalar value, DType dtype) {
  return opr::ImmutableTensor::make(graph, value.to_tensor(dtype));
}

bool is_per_tensor(SymbolVar parameter) { return parameter.rank() == 0 || parameter.type().shape == Dims{1}; }

SymbolVar per_tensor(SymbolVar parameter, std::string_view what) {
  expect_shape(parameter, what, {Dims(), Dims{1}});
  return parameter.rank() == 0 ? parameter : parameter.reshape(TensorShape());
}

SymbolVar per_axis(SymbolVar parameter, std::string_view what, const Dim& length, size_t axes_after) {
  if (is_per_tensor(parameter)) return per_tensor(parameter, what);
  expect_shape(parameter, what, {Dims(), Dims{length}});
  if (axes_after == 0) return parameter;
  std::vector<int> pattern(axes_after + 1, -1);
  pattern[0] = 0;
  return opr::Dimshuffle::make(parameter, pattern);
}

Quantization per_tensor_quantization(NodeView& node, size_t index, std::string_view name) {
  const std::string what = fmt::format("scale of {}", name);
  const SymbolVar zero = node.optional_input(index + 1);
  return {as_float32(per_tensor(float_input(node, index, what), what)),
          zero.node() ? per_tensor(zero, fmt::format("zero point of {}", name))
                      : scalar(node.graph(), 0, dtype::Float32())};
}

}  // namespace inlay::onnx
