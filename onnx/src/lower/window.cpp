// Convolutions and pools.

#include <algorithm>

#include "inlay/core/fail.h"
#include "inlay/opr/convolution.h"
#include "inlay/opr/pooling.h"
#include "lower/lowering.h"

namespace inlay::onnx {
namespace {

opr::Window window(NodeView& node) {
  using Padding = opr::Window::Padding;
  const auto automatic =
      node.choose<std::optional<Padding>>("auto_pad", {{"NOTSET", std::nullopt},
                                                       {"", std::nullopt},
                                                       {"VALID", Padding::kExplicit},
                                                       {"SAME_UPPER", Padding::kSameUpper},
                                                       {"SAME_LOWER", Padding::kSameLower}});
  opr::Window window{.strides = node.get<Integers>("strides", {}),
                     .dilations = node.get<Integers>("dilations", {})};
  const auto pads = node.get<Integers>("pads", {});
  if (pads.size() % 2 != 0) NodeView::reject("pads", "must have two entries for each spatial axis");
  if (automatic) {
    if (std::ranges::any_of(pads, [](int64_t pad) { return pad != 0; }))
      NodeView::reject("pads", "contradicts 'auto_pad'");
    window.padding = *automatic;
    return window;
  }
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  window.pads_begin.assign(pads.begin(), middle);
  window.pads_end.assign(middle, pads.end());
  return window;
}

SymbolVar checked_filter(NodeView& node) {
  node.expect_same_dtype({0, 1, 2});
  const SymbolVar filter = node.input(1);
  const Dims& shape = filter.type().shape;
  const auto taps = node.get<Integers>("kernel_shape", {});
  bool agrees = taps.empty() || taps.size() + 2 == shape.size();
  for (size_t i = 0; agrees && i < taps.size(); ++i)
    agrees = !shape[i + 2].is_constant() || shape[i + 2] == taps[i];
  if (!agrees) NodeView::reject("kernel_shape", "does not fit the filter " + to_string(shape));
  return filter;
}

Results conv(NodeView& node) {
  const opr::ConvParam param{.window = window(node), .groups = node.get<int64_t>("group", 1)};
  return opr::conv(node.input(0), checked_filter(node), node.optional_input(2), param, node.config());
}

Results conv_transpose(NodeView& node) {
  opr::ConvTransposeParam param{.window = window(node),
                                .groups = node.get<int64_t>("group", 1),
                                .output_padding = node.get<Integers>("output_padding", {}),
                                .output_shape = node.get<Integers>("output_shape", {})};
  // Some exporters put the batch and the channels in front.
  if (Integers& shape = param.output_shape; shape.size() > 2 && shape.size() == node.input(0).rank()) {
    shape.erase(shape.begin(), shape.begin() + 2);
  }
  return opr::conv_transpose(node.input(0), checked_filter(node), node.optional_input(2), param,
                             node.config());
}

opr::PoolParam pool_param(NodeView& node) {
  return {.kernel = node.require<Integers>("kernel_shape"),
          .window = window(node),
          .ceil_mode = node.get("ceil_mode", false)};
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
