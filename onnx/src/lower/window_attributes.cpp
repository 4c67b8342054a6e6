#include "lower/window_attributes.h"

#include <algorithm>

namespace inlay::onnx {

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

opr::ConvParam conv_param(NodeView& node) {
  return {.window = window(node), .groups = node.get<int64_t>("group", 1)};
}

opr::PoolParam pool_param(NodeView& node) {
  return {.kernel = node.require<Integers>("kernel_shape"),
          .window = window(node),
          .ceil_mode = node.get("ceil_mode", false)};
}

SymbolVar checked_filter(NodeView& node, size_t index) {
  const SymbolVar filter = node.input(index);
  const Dims& shape = filter.type().shape;
  const auto taps = node.get<Integers>("kernel_shape", {});
  bool agrees = taps.empty() || taps.size() + 2 == shape.size();
  for (size_t i = 0; agrees && i < taps.size(); ++i)
    agrees = !shape[i + 2].is_constant() || shape[i + 2] == taps[i];
  if (!agrees) NodeView::reject("kernel_shape", "does not fit the filter " + to_string(shape));
  return filter;
}

}  // namespace inlay::onnx
