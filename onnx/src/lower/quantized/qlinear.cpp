// ONNX Runtime's operators that stand for a float one between a dequantisation and a quantisation.

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/opr/activation.h"
#include "inlay/opr/concat.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/normalization.h"
#include "inlay/opr/quantization.h"
#include "inlay/opr/reduce.h"
#include "inlay/opr/views.h"
#include "lower/along_axis.h"
#include "lower/lowering.h"
#include "lower/quantized/operands.h"
#include "lower/window_attributes.h"

namespace inlay::onnx {
namespace {

/// `codes` is input `index` or a view of it. Its scale and zero point are the next two inputs.
SymbolVar dequantized(NodeView& node, SymbolVar codes, size_t index, std::string_view name) {
  zero_point_input(node, index + 2, index, fmt::format("zero point of {}", name));
  const auto [scale, zero] = per_tensor_quantization(node, index + 1, name);
  return opr::dequantize(codes, scale, zero);
}

SymbolVar dequantized_input(NodeView& node, size_t index = 0, std::string_view name = "X") {
  return dequantized(node, codes_input(node, index), index, name);
}

/// To the dtype of input `like`, with the scale at input `index` and the zero point after it.
SymbolVar quantized(NodeView& node, SymbolVar real, size_t index = 3, size_t like = 0) {
  zero_point_input(node, index + 1, like, "zero point of the result");
  const auto [scale, zero] = per_tensor_quantization(node, index, "the result");
  return opr::quantize(real, scale, zero, node.input(like).dtype());
}

template <opr::Elemwise::Mode kMode>
Results binary(NodeView& node) {
  node.expect_same_dtype({0, 3});
  const SymbolVarArray operands{dequantized_input(node, 0, "A"), dequantized_input(node, 3, "B")};
  return quantized(node, opr::Elemwise::make(operands, kMode, node.config()), 6);
}

Results sigmoid(NodeView& node) { return quantized(node, opr::sigmoid(dequantized_input(node))); }

Results leaky_relu(NodeView& node) {
  return quantized(node, opr::leaky_relu(dequantized_input(node), node.get("alpha", 0.01F)));
}

Results softmax(NodeView& node) {
  return quantized(node, apply_along_axis(opr::softmax, dequantized_input(node), node.get("axis", -1),
                                          node.require<int64_t>("opset"), node.config()));
}

Results concat(NodeView& node) {
  if (node.input_count() < 5 || node.input_count() % 3 != 2)
    fail("it has {} inputs, but takes two and then three for each tensor", node.input_count());
  SymbolVarArray parts;
  for (size_t i = 2; i < node.input_count(); i += 3) {
    node.expect_same_dtype({2, i});
    parts.push_back(dequantized_input(node, i, fmt::format("input {}", i)));
  }
  return quantized(node, opr::Concat::make(parts, node.require<int>("axis"), node.config()), 0, 2);
}

/// Moves the last axis behind the first, or else back.
SymbolVar with_channels_moved(SymbolVar x, bool to_front) {
  if (x.rank() < 3) fail("its input {} has no spatial axis", x.type().to_string());
  return to_front ? with_axis_moved(x, x.rank() - 1, 1) : with_axis_moved(x, 1, x.rank() - 1);
}

template <class Pool>
SymbolVar pooled(NodeView& node, const Pool& pool) {
  if (!node.get("channels_last", false)) return quantized(node, pool(dequantized_input(node)));
  // The codes are moved and not the floats, so that the three steps in between can fuse.
  const SymbolVar codes = with_channels_moved(codes_input(node, 0), true);
  return with_channels_moved(quantized(node, pool(dequantized(node, codes, 0, "X"))), false);
}

Results average_pool(NodeView& node) {
  return pooled(node, [&](SymbolVar x) {
    return opr::average_pool(x, pool_param(node), node.get("count_include_pad", false), node.config());
  });
}

Results global_average_pool(NodeView& node) {
  return pooled(node, [&](SymbolVar x) { return opr::global_average_pool(x, node.config()); });
}

constexpr Lowering kLowerings[] = {
    microsoft_lowering("QLinearAdd", binary<opr::Elemwise::Mode::ADD>),
    microsoft_lowering("QLinearAveragePool", average_pool),
    microsoft_lowering("QLinearConcat", concat),
    microsoft_lowering("QLinearGlobalAveragePool", global_average_pool),
    microsoft_lowering("QLinearLeakyRelu", leaky_relu),
    microsoft_lowering("QLinearMul", binary<opr::Elemwise::Mode::MUL>),
    microsoft_lowering("QLinearSigmoid", sigmoid),
    microsoft_lowering("QLinearSoftmax", softmax),
};

}  // namespace

std::span<const Lowering> qlinear_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
