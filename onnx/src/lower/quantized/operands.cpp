#include "lower/quantized/operands.h"

#include "inlay/core/elements.h"
#include "inlay/core/fail.h"
#include "inlay/opr/views.h"

namespace inlay::onnx {

SymbolVar codes_input(NodeView& node, size_t index) {
  const SymbolVar codes = node.input(index);
  if (!is_8_bit_integer(codes.dtype()))
    fail("its input {} must be int8 or uint8, not {}", index, codes.dtype().name());
  return codes;
}

SymbolVar zero_point_input(NodeView& node, size_t index, size_t codes, std::string_view what) {
  const SymbolVar zero = node.optional_input(index);
  if (zero.node() && zero.dtype() != node.input(codes).dtype())
    fail("its {} must be {}, not {}", what, node.input(codes).dtype().name(), zero.dtype().name());
  return zero;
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
