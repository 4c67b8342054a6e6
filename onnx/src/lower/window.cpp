// Convolutions and pools.

#include "inlay/opr/convolution.h"
#include "inlay/opr/pooling.h"
#include "lower/lowering.h"
#include "lower/window_attributes.h"

namespace inlay::onnx {
namespace {

Results conv(NodeView& node) {
  node.expect_same_dtype({0, 1, 2});
  return opr::conv(node.input(0), checked_filter(node, 1), node.optional_input(2), conv_param(node),
                   node.config());
}

Results conv_transpose(NodeView& node) {
  node.expect_same_dtype({0, 1, 2});
  opr::ConvTransposeParam param{.window = window(node),
                                .groups = node.get<int64_t>("group", 1),
                                .output_padding = node.get<Integers>("output_padding", {}),
                                .output_shape = node.get<Integers>("output_shape", {})};
  // Some exporters put the batch and the channels in front.
  if (Integers& shape = param.output_shape; shape.size() > 2 && shape.size() == node.input(0).rank()) {
    shape.erase(shape.begin(), shape.begin() + 2);
  }
  return opr::conv_transpose(node.input(0), checked_filter(node, 1), node.optional_input(2), param,
                             node.config());
}

Results max_pool(NodeView& node) {
  const bool column_major = node.get("storage_order", false);
  if (!node.wants_output(1)) return opr::max_pool(node.input(0), pool_param(node), node.config());
  const auto [values, indices] =
      opr::max_pool_with_indices(node.input(0), pool_param(node), column_major, node.config());
  return {values, indices};
}

Results average_pool(NodeView& node) {
  return opr::average_pool(node.input(0), pool_param(node), node.get("count_include_pad", false),
                           node.config());
}

constexpr Lowering kLowerings[] = {
    {"AveragePool", 1, average_pool},
    {"Conv", 1, conv},
    {"ConvTranspose", 1, conv_transpose},
    {"MaxPool", 1, max_pool},
};

}  // namespace

std::span<const Lowering> window_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
