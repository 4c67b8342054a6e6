// Operators that tell or change a shape, and keep the elements.

#include <algorithm>
#include <numeric>

#include "inlay/core/constant_pieces.h"
#include "inlay/core/fail.h"
#include "inlay/opr/generate.h"
#include "inlay/opr/io.h"
#include "inlay/opr/rearrange.h"
#include "inlay/opr/storage.h"
#include "inlay/opr/views.h"
#include "lower/lowering.h"
#include "lower/squeeze_all.h"

namespace inlay::onnx {
namespace {

Results shape(NodeView& node) {
  const SymbolVar extents = opr::GetVarShape::make(node.input(0), {}, node.config());
  const int64_t start = node.get<int64_t>("start", 0);
  const std::optional<int64_t> end = node.find<int64_t>("end");
  if (start == 0 && !end) return extents;
  return opr::slice(extents, node.vector_of({start}), node.vector_of({end.value_or(TensorShape::MAX_NDIM)}));
}

Results size(NodeView& node) { return opr::size(node.input(0), node.config()); }
Results flatten(NodeView& node) { return opr::flatten(node.input(0), node.get("axis", 1), node.config()); }
Results expand(NodeView& node) { return opr::Broadcast::make(node.input(0), node.input(1), node.config()); }
Results tile(NodeView& node) { return opr::tile(node.input(0), node.input(1), node.config()); }

Results reshape(NodeView& node) {
  const opr::Reshape::Param param{.zero_keeps_extent = !node.get("allowzero", false)};
  const SymbolVar view = opr::Reshape::make(node.input(0), node.input(1), param, node.config());
  // Bytes may be packed weights, which keep their encoding only if their reader is given a constant.
  const ConstantPtr& bytes = node.input(0).type().constant;
  if (!bytes || view.dtype() != dtype::Uint8() || bytes->layout().is_empty() ||
      !std::ranges::all_of(view.type().shape, &Dim::is_constant))
    return view;
  return opr::ImmutableTensor::make(node.graph(), reshaped(bytes, view.shape()));
}

Results squeeze(NodeView& node) {
  const SymbolVar axes = node.attribute_or_input("axes", 13, 1);
  if (!axes.node() || is_empty(axes)) return squeeze_all(node.input(0), node.config());
  return opr::squeeze(node.input(0), axes, node.config());
}

Results unsqueeze(NodeView& node) {
  const SymbolVar axes = node.opset() < 13 ? node.vector_of(node.require<Integers>("axes")) : node.input(1);
  return opr::unsqueeze(node.input(0), axes, node.config());
}

Results transpose(NodeView& node) {
  const SymbolVar input = node.input(0);
  std::vector<int> reversed(input.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const std::vector<int> order = node.get("perm", reversed);
  if (!std::ranges::is_permutation(order, reversed)) {
    NodeView::reject("perm",
                     fmt::format("is {}, which is no order of the axes of {}",
                                 to_string(Dims(order.begin(), order.end())), input.type().to_string()));
  }
  return opr::Dimshuffle::make(input, order, 0, node.config());
}

Results depth_to_space(NodeView& node) {
  using enum opr::BlockOrder;
  const auto order = node.choose<opr::BlockOrder>("mode", {{"DCR", kBlockFirst}, {"CRD", kChannelFirst}});
  return opr::depth_to_space(node.input(0), node.require<int64_t>("blocksize"), order, node.config());
}

Results space_to_depth(NodeView& node) {
  return opr::space_to_depth(node.input(0), node.require<int64_t>("blocksize"), opr::BlockOrder::kBlockFirst,
                             node.config());
}

constexpr Lowering kLowerings[] = {
    {"DepthToSpace", 1, depth_to_space},
    {"Expand", 8, expand},
    {"Flatten", 1, flatten},
    {"Reshape", 5, reshape},
    {"Shape", 1, shape},
    {"Size", 1, size},
    {"SpaceToDepth", 1, space_to_depth},
    {"Squeeze", 1, squeeze},
    {"Tile", 6, tile},
    {"Transpose", 1, transpose},
    {"Unsqueeze", 1, unsqueeze},
};

}  // namespace

std::span<const Lowering> shape_lowerings() { return kLowerings; }

}  // namespace inlay::onnx
