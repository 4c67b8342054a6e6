// ONNX Runtime's activations, and its products with what follows them. The planner fuses the parts again.

#include <algorithm>
#include <numeric>

#include "inlay/core/fail.h"
#include "inlay/opr/activation.h"
#include "inlay/opr/blas.h"
#include "inlay/opr/elemwise.h"
#include "inlay/opr/views.h"
#include "lower/checked_inputs.h"
#include "lower/compose.h"
#include "lower/lowering.h"
#include "lower/window_attributes.h"

namespace inlay::onnx {
namespace {

using Mode = opr::Elemwise::Mode;

SymbolVar real_input(NodeView& node) {
  const SymbolVar input = node.input(0);
  if (!input.dtype().is_float()) fail("it takes floats, not {}", input.dtype().name());
  return input;
}

Results gelu(NodeView& node) { return opr::Elemwise::make({real_input(node)}, Mode::GELU, node.config()); }

SymbolVar activate_with_bias(NodeView& node, Mode mode) {
  node.expect_same_dtype({0, 1});
  const SymbolVar input = real_input(node);
  return opr::Elemwise::make({plus_optional(input, feature_vector(node, 1, "bias", input))}, mode,
                             node.config());
}

Results bias_gelu(NodeView& node) {
  node.input(1);
  return activate_with_bias(node, Mode::GELU);
}

Results fast_gelu(NodeView& node) { return activate_with_bias(node, Mode::GELU_TANH); }

Results quick_gelu(NodeView& node) { return opr::swish(real_input(node), node.get("alpha", 1.702F)); }

// `transBatch` moves the first axis to just before the last. `trans` then swaps the last two.
SymbolVar product_operand(NodeView& node, size_t index, std::string_view trans,
                          std::string_view trans_batch) {
  const SymbolVar operand = node.input(index);
  std::vector<int> order(operand.rank());
  std::iota(order.begin(), order.end(), 0);
  if (node.get(trans_batch, false)) {
    if (order.size() < 3 || node.input(0).rank() != node.input(1).rank())
      NodeView::reject(trans_batch, "needs operands of one rank, which is 3 at least");
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  }
  if (node.get(trans, false) && order.size() >= 2) std::swap(order.back(), order[order.size() - 2]);
  return std::ranges::is_sorted(order) ? operand : opr::Dimshuffle::make(operand, order);
}

Results fused_matmul(NodeView& node) {
  node.expect_same_dtype({0, 1});
  const DType dtype = real_input(node).dtype();
  const SymbolVar product = opr::matmul(product_operand(node, 0, "transA", "transBatchA"),
                                        product_operand(node, 1, "transB", "transBatchB"), node.config());
  const float alpha = node.get("alpha", 1.0F);
  return alpha == 1 ? product : opr::TypeCvt::make(at_full_precision(product) * alpha, dtype);
}

SymbolVar activate(NodeView& node, SymbolVar x) {
  const auto name = node.get<std::string>("activation", "");
  const auto params = node.get<std::vector<float>>("activation_params", {});
  const auto param = [&](size_t index) {
    if (index >= params.size()) NodeView::reject("activation_params", "has too few entries for " + name);
    return params[index];
  };
  if (name.empty()) return x;
  if (name == "Relu") return opr::relu(x);
  if (name == "Tanh") return opr::tanh(x);
  if (name == "Sigmoid") return opr::sigmoid(x);
  if (name == "HardSwish") return opr::Elemwise::make({x}, Mode::H_SWISH);
  if (name == "LeakyRelu") return opr::leaky_relu(x, param(0));
  if (name == "Clip") return opr::clip(x, param(0), param(1));
  if (name == "HardSigmoid") return opr::hard_sigmoid(x, param(0), param(1));
  fail<Unsupported>("the activation '{}'", name);
}

Results fused_conv(NodeView& node) {
  node.expect_same_dtype({0, 1, 2, 3});
  const SymbolVar sums = opr::conv(real_input(node), checked_filter(node, 1), node.optional_input(2),
                                   conv_param(node), node.config());
  if (node.has_input(3)) expect_shape(node.input(3), "Z", {sums.type().shape});
  return activate(node, plus_optional(sums, node.optional_input(3)));
}

constexpr Lowering kLowerings[] = {
    microsoft_lowering("BiasGelu", bias_gelu),
    microsoft_lowering("FastGelu", fast_gelu),
    microsoft_lowering("FusedConv", fused_conv),
    microsoft_lowering("FusedMatMul", fused_matmul),
    microsoft_lowering("Gelu", gelu),
    microsoft_lowering("QuickGelu", quick_gelu),
};

}  // namespace

std::span<const Lowering> fused_layer_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
